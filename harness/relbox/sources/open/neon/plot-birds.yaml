# Which birds will be recorded at a plot in next year's breeding season?
database: db.yaml
task_type: recommendation
entity_table: plots
entity_col: plot_id
time_col: timestamp
target_col: taxon
item_table: taxa
k: 20
history: rolling
timedelta: 12 months
train_timestamp: '2015-10-01'
val_timestamp: '2019-10-01'
test_timestamp: '2021-10-01'
num_eval_timestamps: 2
query: |
  SELECT DISTINCT t.timestamp, b.plot_id, b.taxon
  FROM timestamp_df t
  JOIN birds b ON b.recorded_on > t.timestamp AND b.recorded_on <= t.timestamp + INTERVAL '{timedelta}'
