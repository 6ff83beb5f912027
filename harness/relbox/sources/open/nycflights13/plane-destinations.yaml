# To which airports will a plane fly from New York in the next 7 days?
database: db.yaml
task_type: recommendation
entity_table: planes
entity_col: tailnum
time_col: timestamp
target_col: dest
item_table: airports
k: 5
history: rolling
timedelta: 7 days
train_timestamp: '2013-08-01'
val_timestamp: '2013-10-07'
test_timestamp: '2013-10-21'
num_eval_timestamps: 2
query: |
  SELECT DISTINCT t.timestamp, f.tailnum, f.dest
  FROM timestamp_df t
  JOIN flights f ON f.scheduled_at > t.timestamp AND f.scheduled_at <= t.timestamp + INTERVAL '{timedelta}'
  JOIN planes p USING (tailnum) JOIN airports a ON a.airport = f.dest
