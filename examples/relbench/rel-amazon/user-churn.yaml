# For customers with a review in the last 91 days: do they write none in the next 91?
# Unverified: not yet compared with RelBench's label tables on the real data.
database: db.yaml
entity_table: customer
entity_col: customer_id
time_col: timestamp
target_col: churn
task_type: binary_classification
timedelta: 91 days
val_timestamp: '2015-10-01'
test_timestamp: '2016-01-01'
query: |
  SELECT t.timestamp, e.customer_id, max(e.review_time) <= t.timestamp AS churn
  FROM timestamp_df t
  JOIN review e ON e.review_time > t.timestamp - INTERVAL '{timedelta}'
    AND e.review_time <= t.timestamp + INTERVAL '{timedelta}'
  WHERE e.customer_id IS NOT NULL
  GROUP BY t.timestamp, e.customer_id
  HAVING min(e.review_time) <= t.timestamp
