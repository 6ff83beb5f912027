# When a feature first ships: how many days will pass until Chrome, Firefox or Safari next adds it in full? At most 730
# are counted.
database: db.yaml
task_type: regression
entity_table: features
entity_col: feature_id
time_col: first_shipped_on
target_col: days_waited
anchors: events
history: rolling
timedelta: 730 days
train_timestamp: '2012-01-01'
val_timestamp: '2019-07-01'
test_timestamp: '2023-01-01'
query: |
  SELECT f.first_shipped_on, f.feature_id,
    date_diff('day', f.first_shipped_on, coalesce(min(s.changed_on), f.first_shipped_on + INTERVAL '{timedelta}'))
      AS days_waited
  FROM features f LEFT JOIN support s ON s.feature_id = f.feature_id
    AND s.change = 'added' AND s.level = 'full' AND s.browser IN ('chrome', 'firefox', 'safari')
    AND s.changed_on > f.first_shipped_on AND s.changed_on <= f.first_shipped_on + INTERVAL '{timedelta}'
  GROUP BY f.first_shipped_on, f.feature_id
