# For drivers in a qualifying in the next 30 days: do they qualify in the top three?
# Verified: gives RelBench's label tables exactly.
database: db.yaml
entity_table: drivers
entity_col: driverId
time_col: date
target_col: qualifying
task_type: binary_classification
timedelta: 30 days
num_eval_timestamps: 40
val_timestamp: '2005-01-01'
test_timestamp: '2010-01-01'
query: |
  SELECT t.timestamp AS date, r.driverId, count(*) FILTER (r.position <= 3) > 0 AS qualifying
  FROM timestamp_df t
  JOIN qualifying r ON r.date > t.timestamp AND r.date <= t.timestamp + INTERVAL '{timedelta}'
  GROUP BY t.timestamp, r.driverId
