# For customers with a review in the last 91 days: the total price of what they review in the next 91.
# Unverified: not yet compared with RelBench's label tables on the real data.
database: db.yaml
entity_table: customer
entity_col: customer_id
time_col: timestamp
target_col: ltv
task_type: regression
timedelta: 91 days
val_timestamp: '2015-10-01'
test_timestamp: '2016-01-01'
query: |
  SELECT t.timestamp, e.customer_id, coalesce(sum(p.price) FILTER (e.review_time > t.timestamp), 0) AS ltv
  FROM timestamp_df t
  JOIN review e ON e.review_time > t.timestamp - INTERVAL '{timedelta}'
    AND e.review_time <= t.timestamp + INTERVAL '{timedelta}'
  LEFT JOIN product p USING (product_id)
  WHERE e.customer_id IS NOT NULL
  GROUP BY t.timestamp, e.customer_id
  HAVING min(e.review_time) <= t.timestamp
