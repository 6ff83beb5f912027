# Will a country that voted last year miss more than one in twenty of next year's roll calls?
database: db.yaml
task_type: binary_classification
entity_table: countries
entity_col: country
time_col: timestamp
target_col: often_absent
history: rolling
timedelta: 12 months
train_timestamp: '1994-01-01'
val_timestamp: '2008-01-01'
test_timestamp: '2014-01-01'
num_eval_timestamps: 6
query: |
  WITH held AS (
    SELECT t.timestamp, count(*) AS roll_calls
    FROM timestamp_df t
    JOIN roll_calls r ON r.held_on > t.timestamp AND r.held_on <= t.timestamp + INTERVAL '{timedelta}'
    GROUP BY t.timestamp)
  SELECT t.timestamp, v.country, 20 * count(*) FILTER (v.held_on > t.timestamp) < 19 * t.roll_calls AS often_absent
  FROM held t
  JOIN votes v ON v.held_on > t.timestamp - INTERVAL 1 YEAR AND v.held_on <= t.timestamp + INTERVAL '{timedelta}'
  GROUP BY t.timestamp, t.roll_calls, v.country HAVING min(v.held_on) <= t.timestamp
