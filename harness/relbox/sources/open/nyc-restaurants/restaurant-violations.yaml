# For which violations will a restaurant be cited next month?
database: db.yaml
task_type: recommendation
entity_table: restaurants
entity_col: restaurant_id
time_col: timestamp
target_col: code
item_table: codes
k: 5
history: rolling
timedelta: 1 month
train_timestamp: '2015-03-01'
val_timestamp: '2015-10-01'
test_timestamp: '2015-11-01'
query: |
  SELECT DISTINCT t.timestamp, v.restaurant_id, v.code
  FROM timestamp_df t
  JOIN violations v ON v.reported_on > t.timestamp AND v.reported_on <= t.timestamp + INTERVAL '{timedelta}'
