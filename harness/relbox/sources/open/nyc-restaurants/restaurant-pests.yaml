# If a restaurant is inspected next month, will the inspector find rats, mice or roaches (codes 04K, 04L and 04M)?
database: db.yaml
task_type: binary_classification
entity_table: restaurants
entity_col: restaurant_id
time_col: timestamp
target_col: pests
history: rolling
timedelta: 1 month
train_timestamp: '2015-03-01'
val_timestamp: '2015-10-01'
test_timestamp: '2015-11-01'
query: |
  WITH infested AS (
    SELECT DISTINCT v.inspection_id FROM violations v JOIN codes c USING (code) WHERE c.name IN ('04K', '04L', '04M'))
  SELECT t.timestamp, i.restaurant_id, count(p.inspection_id) > 0 AS pests
  FROM timestamp_df t
  JOIN inspections i ON i.inspected_on > t.timestamp
    AND i.inspected_on + INTERVAL 1 DAY <= t.timestamp + INTERVAL '{timedelta}'
  JOIN restaurants r ON r.restaurant_id = i.restaurant_id AND r.first_inspected_on <= t.timestamp
  LEFT JOIN infested p ON p.inspection_id = i.inspection_id
  GROUP BY t.timestamp, i.restaurant_id
