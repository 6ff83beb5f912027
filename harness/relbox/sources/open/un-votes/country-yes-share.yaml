# What percentage of a country's votes next year will be yes, if it casts at least ten?
database: db.yaml
task_type: regression
entity_table: countries
entity_col: country
time_col: timestamp
target_col: percent_yes
history: rolling
timedelta: 12 months
train_timestamp: '1994-01-01'
val_timestamp: '2008-01-01'
test_timestamp: '2014-01-01'
num_eval_timestamps: 6
query: |
  SELECT t.timestamp, v.country, 100 * count(*) FILTER (v.vote = 'yes') / count(*) AS percent_yes
  FROM timestamp_df t
  JOIN votes v ON v.held_on > t.timestamp AND v.held_on + INTERVAL 1 DAY <= t.timestamp + INTERVAL '{timedelta}'
  JOIN countries e ON e.country = v.country AND e.first_voted_on <= t.timestamp
  GROUP BY t.timestamp, v.country HAVING count(*) >= 10
