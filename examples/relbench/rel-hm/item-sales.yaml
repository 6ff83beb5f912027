# Each article's sales in the next 7 days.
# Unverified: not yet compared with RelBench's label tables on the real data.
database: db.yaml
entity_table: article
entity_col: article_id
time_col: timestamp
target_col: sales
task_type: regression
timedelta: 7 days
val_timestamp: '2020-09-07'
test_timestamp: '2020-09-14'
query: |
  WITH sold AS (
    SELECT t.timestamp, e.article_id, sum(e.price) AS amount
    FROM timestamp_df t
    JOIN transactions e ON e.t_dat > t.timestamp AND e.t_dat <= t.timestamp + INTERVAL '{timedelta}'
    GROUP BY t.timestamp, e.article_id)
  SELECT timestamp, article_id, coalesce(amount, 0) AS sales
  FROM timestamp_df CROSS JOIN article LEFT JOIN sold USING (timestamp, article_id)
