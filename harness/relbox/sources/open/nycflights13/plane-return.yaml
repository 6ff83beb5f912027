# Will a plane that was due to leave New York in the last 7 days be back for another departure in the next 7?
database: db.yaml
task_type: binary_classification
entity_table: planes
entity_col: tailnum
time_col: timestamp
target_col: returns
history: rolling
timedelta: 7 days
train_timestamp: '2013-08-01'
val_timestamp: '2013-10-07'
test_timestamp: '2013-10-21'
num_eval_timestamps: 2
query: |
  SELECT t.timestamp, f.tailnum, max(f.scheduled_at) > t.timestamp AS "returns"
  FROM timestamp_df t
  JOIN flights f ON f.scheduled_at > t.timestamp - INTERVAL 7 DAY
    AND f.scheduled_at <= t.timestamp + INTERVAL '{timedelta}'
  JOIN planes p USING (tailnum)
  GROUP BY t.timestamp, f.tailnum HAVING min(f.scheduled_at) <= t.timestamp
