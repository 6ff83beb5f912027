# Which teams will a team play next year?
database: db.yaml
task_type: recommendation
entity_table: teams
entity_col: team
time_col: timestamp
target_col: opponent
item_table: teams
k: 10
history: rolling
timedelta: 12 months
train_timestamp: '1995-01-01'
val_timestamp: '2016-01-01'
test_timestamp: '2021-01-01'
num_eval_timestamps: 5
query: |
  WITH sides AS (
    SELECT played_on, home_team AS team, away_team AS opponent FROM matches
    UNION ALL SELECT played_on, away_team, home_team FROM matches)
  SELECT DISTINCT t.timestamp, s.team, s.opponent
  FROM timestamp_df t JOIN sides s ON s.played_on > t.timestamp AND s.played_on <= t.timestamp + INTERVAL '{timedelta}'
