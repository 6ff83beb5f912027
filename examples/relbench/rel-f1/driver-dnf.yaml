# For drivers who race in the next 30 days: do they fail to finish a race?
# Verified: gives RelBench's label tables exactly.
database: db.yaml
entity_table: drivers
entity_col: driverId
time_col: date
target_col: did_not_finish
task_type: binary_classification
timedelta: 30 days
num_eval_timestamps: 40
val_timestamp: '2005-01-01'
test_timestamp: '2010-01-01'
query: |
  SELECT t.timestamp AS date, r.driverId, count(*) FILTER (r.statusId <> 1) > 0 AS did_not_finish
  FROM timestamp_df t
  JOIN results r ON r.date > t.timestamp AND r.date <= t.timestamp + INTERVAL '{timedelta}'
  GROUP BY t.timestamp, r.driverId
