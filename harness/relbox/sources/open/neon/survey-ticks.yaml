# Before a plot is dragged for ticks: will any be found?
database: db.yaml
task_type: binary_classification
entity_table: surveys
entity_col: survey_id
time_col: surveyed_on
target_col: found
anchors: events
history: rolling
timedelta: 1 day
val_timestamp: '2022-01-01'
test_timestamp: '2023-01-01'
query: |
  SELECT s.surveyed_on, s.survey_id, count(k.survey_id) > 0 AS found
  FROM surveys s LEFT JOIN ticks k ON k.survey_id = s.survey_id
  WHERE s.target = 'ticks'
  GROUP BY s.surveyed_on, s.survey_id
