# For customers who bought in the last 7 days: do they buy nothing in the next 7?
# Unverified: not yet compared with RelBench's label tables on the real data.
database: db.yaml
entity_table: customer
entity_col: customer_id
time_col: timestamp
target_col: churn
task_type: binary_classification
timedelta: 7 days
val_timestamp: '2020-09-07'
test_timestamp: '2020-09-14'
query: |
  SELECT t.timestamp, e.customer_id, max(e.t_dat) <= t.timestamp AS churn
  FROM timestamp_df t
  JOIN transactions e ON e.t_dat > t.timestamp - INTERVAL '{timedelta}'
    AND e.t_dat <= t.timestamp + INTERVAL '{timedelta}'
  WHERE e.customer_id IS NOT NULL
  GROUP BY t.timestamp, e.customer_id
  HAVING min(e.t_dat) <= t.timestamp
