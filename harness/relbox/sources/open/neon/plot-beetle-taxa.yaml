# If a plot's pitfall traps catch ground beetles in the next three months, how many taxa will they catch?
database: db.yaml
task_type: regression
entity_table: plots
entity_col: plot_id
time_col: timestamp
target_col: taxa_caught
history: rolling
timedelta: 3 months
train_timestamp: '2016-01-01'
val_timestamp: '2019-07-01'
test_timestamp: '2021-07-01'
num_eval_timestamps: 5
query: |
  SELECT t.timestamp, b.plot_id, count(DISTINCT b.taxon) AS taxa_caught
  FROM timestamp_df t
  JOIN beetles b ON b.recorded_on > t.timestamp AND b.recorded_on <= t.timestamp + INTERVAL '{timedelta}'
  JOIN plots p ON p.plot_id = b.plot_id AND p.first_surveyed_on <= t.timestamp
  GROUP BY t.timestamp, b.plot_id
