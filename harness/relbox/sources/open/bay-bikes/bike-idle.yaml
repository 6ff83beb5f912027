# Will a bike that was ridden in the last 14 days stand idle for all of the next 7?
database: db.yaml
task_type: binary_classification
entity_table: bikes
entity_col: bike_id
time_col: timestamp
target_col: idle
history: rolling
timedelta: 7 days
train_timestamp: '2014-06-01'
val_timestamp: '2014-10-06'
test_timestamp: '2014-10-27'
num_eval_timestamps: 3
query: |
  SELECT t.timestamp, r.bike_id, max(r.started_at) <= t.timestamp AS idle
  FROM timestamp_df t
  JOIN trips r ON r.started_at > t.timestamp - INTERVAL 14 DAY AND r.started_at <= t.timestamp + INTERVAL '{timedelta}'
  GROUP BY t.timestamp, r.bike_id HAVING min(r.started_at) <= t.timestamp
