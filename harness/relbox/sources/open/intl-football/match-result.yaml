# Before a match: will the home team win, draw or lose? Extra time counts, and a shoot-out does not.
database: db.yaml
task_type: multiclass_classification
entity_table: matches
entity_col: match_id
time_col: played_on
target_col: result
anchors: events
history: rolling
timedelta: 1 day
train_timestamp: '2006-01-01'
val_timestamp: '2022-07-01'
test_timestamp: '2024-07-01'
query: |
  SELECT played_on, match_id,
    CASE sign(home_score - away_score) WHEN 1 THEN 'home win' WHEN 0 THEN 'draw' ELSE 'away win' END AS result
  FROM matches WHERE home_score IS NOT NULL
