# Before a match: how many goals will be scored?
database: db.yaml
task_type: regression
entity_table: matches
entity_col: match_id
time_col: played_on
target_col: total_goals
anchors: events
history: rolling
timedelta: 1 day
train_timestamp: '2006-01-01'
val_timestamp: '2022-07-01'
test_timestamp: '2024-07-01'
query: |
  SELECT played_on, match_id, home_score + away_score AS total_goals FROM matches WHERE home_score IS NOT NULL
