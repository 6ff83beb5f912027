# Which browsers will add a feature next year?
database: db.yaml
task_type: recommendation
entity_table: features
entity_col: feature_id
time_col: timestamp
target_col: browser
item_table: browsers
k: 3
history: rolling
timedelta: 12 months
train_timestamp: '2017-01-01'
val_timestamp: '2022-01-01'
test_timestamp: '2024-01-01'
num_eval_timestamps: 2
query: |
  SELECT DISTINCT t.timestamp, s.feature_id, s.browser
  FROM timestamp_df t
  JOIN support s ON s.changed_on > t.timestamp AND s.changed_on <= t.timestamp + INTERVAL '{timedelta}'
  WHERE s.change = 'added'
