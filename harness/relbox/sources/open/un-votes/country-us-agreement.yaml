# In what percentage of its roll calls next year will a country vote as the United States does, if both take part in at
# least ten?
database: db.yaml
task_type: regression
entity_table: countries
entity_col: country
time_col: timestamp
target_col: percent_agreed
history: rolling
timedelta: 12 months
train_timestamp: '1994-01-01'
val_timestamp: '2008-01-01'
test_timestamp: '2014-01-01'
num_eval_timestamps: 6
query: |
  WITH us AS (SELECT v.* FROM votes v JOIN countries c USING (country) WHERE c.name = 'United States')
  SELECT t.timestamp, v.country, 100 * count(*) FILTER (v.vote = us.vote) / count(*) AS percent_agreed
  FROM timestamp_df t
  JOIN votes v ON v.held_on > t.timestamp AND v.held_on + INTERVAL 1 DAY <= t.timestamp + INTERVAL '{timedelta}'
  JOIN us ON us.roll_call_id = v.roll_call_id AND us.country <> v.country
  JOIN countries e ON e.country = v.country AND e.first_voted_on <= t.timestamp
  GROUP BY t.timestamp, v.country HAVING count(*) >= 10
