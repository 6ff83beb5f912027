# For products reviewed in the last 91 days: do they get no review in the next 91?
# Unverified: not yet compared with RelBench's label tables on the real data.
database: db.yaml
entity_table: product
entity_col: product_id
time_col: timestamp
target_col: churn
task_type: binary_classification
timedelta: 91 days
val_timestamp: '2015-10-01'
test_timestamp: '2016-01-01'
query: |
  SELECT t.timestamp, e.product_id, max(e.review_time) <= t.timestamp AS churn
  FROM timestamp_df t
  JOIN review e ON e.review_time > t.timestamp - INTERVAL '{timedelta}'
    AND e.review_time <= t.timestamp + INTERVAL '{timedelta}'
  WHERE e.product_id IS NOT NULL
  GROUP BY t.timestamp, e.product_id
  HAVING min(e.review_time) <= t.timestamp
