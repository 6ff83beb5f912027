# When a restaurant that missed an A is inspected again: will its points earn an A, a B or a C?
database: db.yaml
task_type: multiclass_classification
entity_table: inspections
entity_col: inspection_id
time_col: inspected_on
target_col: grade
anchors: events
history: rolling
timedelta: 1 day
train_timestamp: '2014-07-01'
val_timestamp: '2015-09-01'
test_timestamp: '2015-11-01'
query: |
  SELECT inspected_on, inspection_id, CASE WHEN score <= 13 THEN 'A' WHEN score <= 27 THEN 'B' ELSE 'C' END AS grade
  FROM inspections WHERE programme = 'Cycle Inspection' AND stage = 'Re-inspection' AND score IS NOT NULL
