# Will a player with a listed goal in the last two years have another in the next year?
database: db.yaml
task_type: binary_classification
entity_table: players
entity_col: player_id
time_col: timestamp
target_col: scores
history: rolling
timedelta: 12 months
train_timestamp: '2006-01-01'
val_timestamp: '2022-01-01'
test_timestamp: '2024-01-01'
num_eval_timestamps: 2
query: |
  SELECT t.timestamp, g.player_id, max(g.reported_on) > t.timestamp AS scores
  FROM timestamp_df t
  JOIN goals g ON g.reported_on > t.timestamp - INTERVAL 2 YEAR
    AND g.reported_on <= t.timestamp + INTERVAL '{timedelta}'
  WHERE g.player_id IS NOT NULL
  GROUP BY t.timestamp, g.player_id HAVING min(g.reported_on) <= t.timestamp
