# For products reviewed in the next 91 days: their price times the number of those reviews.
# Unverified: not yet compared with RelBench's label tables on the real data.
database: db.yaml
entity_table: product
entity_col: product_id
time_col: timestamp
target_col: ltv
task_type: regression
timedelta: 91 days
val_timestamp: '2015-10-01'
test_timestamp: '2016-01-01'
query: |
  SELECT t.timestamp, p.product_id, coalesce(sum(p.price), 0) AS ltv
  FROM timestamp_df t
  JOIN review e ON e.review_time > t.timestamp AND e.review_time <= t.timestamp + INTERVAL '{timedelta}'
  JOIN product p USING (product_id)
  GROUP BY t.timestamp, p.product_id
