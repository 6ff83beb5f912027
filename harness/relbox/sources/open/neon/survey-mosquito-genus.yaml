# Before a plot's mosquito traps are emptied: which genus will have the most numerous species in the catch?
database: db.yaml
task_type: multiclass_classification
entity_table: surveys
entity_col: survey_id
time_col: surveyed_on
target_col: leading_genus
anchors: events
history: rolling
timedelta: 1 day
train_timestamp: '2018-01-01'
val_timestamp: '2022-01-01'
test_timestamp: '2023-01-01'
query: |
  SELECT s.surveyed_on, s.survey_id,
    first(CASE WHEN m.genus IN ('Aedes', 'Anopheles', 'Coquillettidia', 'Culex', 'Culiseta', 'Psorophora')
      THEN m.genus ELSE 'another' END ORDER BY m.individuals DESC, m.genus) AS leading_genus
  FROM surveys s JOIN mosquitoes m ON m.survey_id = s.survey_id
  GROUP BY s.surveyed_on, s.survey_id
