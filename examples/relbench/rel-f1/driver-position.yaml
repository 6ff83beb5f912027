# For drivers who race in the next 60 days: their mean finishing position.
# Verified: gives RelBench's label tables exactly.
database: db.yaml
entity_table: drivers
entity_col: driverId
time_col: date
target_col: position
task_type: regression
timedelta: 60 days
num_eval_timestamps: 40
val_timestamp: '2005-01-01'
test_timestamp: '2010-01-01'
query: |
  SELECT t.timestamp AS date, r.driverId, avg(r.positionOrder) AS position
  FROM timestamp_df t
  JOIN results r ON r.date > t.timestamp AND r.date <= t.timestamp + INTERVAL '{timedelta}'
  GROUP BY t.timestamp, r.driverId
