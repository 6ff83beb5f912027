# What will a team's goal difference per match be next year, if it plays at least three?
database: db.yaml
task_type: regression
entity_table: teams
entity_col: team
time_col: timestamp
target_col: goal_difference
history: rolling
timedelta: 12 months
train_timestamp: '1995-01-01'
val_timestamp: '2016-01-01'
test_timestamp: '2021-01-01'
num_eval_timestamps: 5
query: |
  WITH sides AS (
    SELECT played_on, home_team AS team, home_score - away_score AS margin FROM matches
    UNION ALL SELECT played_on, away_team, away_score - home_score FROM matches)
  SELECT t.timestamp, s.team, sum(s.margin) / count(*) AS goal_difference
  FROM timestamp_df t
  JOIN sides s ON s.played_on > t.timestamp AND s.played_on + INTERVAL 1 DAY <= t.timestamp + INTERVAL '{timedelta}'
  JOIN teams e ON e.team = s.team AND e.first_played_on <= t.timestamp
  GROUP BY t.timestamp, s.team HAVING count(*) >= 3
