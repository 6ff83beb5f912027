# When a routine inspection begins: how many violation points will it give?
database: db.yaml
task_type: regression
entity_table: inspections
entity_col: inspection_id
time_col: inspected_on
target_col: points
anchors: events
history: rolling
timedelta: 1 day
train_timestamp: '2015-03-01'
val_timestamp: '2015-11-01'
test_timestamp: '2015-12-01'
query: |
  SELECT inspected_on, inspection_id, score AS points
  FROM inspections WHERE programme = 'Cycle Inspection' AND stage = 'Initial Inspection'
