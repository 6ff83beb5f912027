# Before a plot's mosquito traps are emptied: how large is the catch per trap hour, as ln(1 + catch)? Only traps that
# caught something are listed.
database: db.yaml
task_type: regression
entity_table: surveys
entity_col: survey_id
time_col: surveyed_on
target_col: log_catch
anchors: events
history: rolling
timedelta: 1 day
train_timestamp: '2018-01-01'
val_timestamp: '2022-01-01'
test_timestamp: '2023-01-01'
query: |
  SELECT s.surveyed_on, s.survey_id, round(ln(1 + sum(m.individuals) / s.effort), 6) AS log_catch
  FROM surveys s JOIN mosquitoes m ON m.survey_id = s.survey_id
  WHERE s.effort > 0
  GROUP BY s.surveyed_on, s.survey_id, s.effort
