# How many units of a product that sold in the last 14 days will be ordered in the next 14?
database: db.yaml
task_type: regression
entity_table: products
entity_col: stock_code
time_col: timestamp
target_col: units
history: rolling
timedelta: 14 days
train_timestamp: '2011-06-01'
val_timestamp: '2011-09-17'
test_timestamp: '2011-10-15'
num_eval_timestamps: 2
query: |
  SELECT t.timestamp, l.stock_code, coalesce(sum(l.quantity) FILTER (l.invoiced_at > t.timestamp), 0) AS units
  FROM timestamp_df t
  JOIN lines l ON l.invoiced_at > t.timestamp - INTERVAL 14 DAY
    AND l.invoiced_at <= t.timestamp + INTERVAL '{timedelta}'
  JOIN products p USING (stock_code)
  WHERE p.is_goods AND l.quantity > 0
  GROUP BY t.timestamp, l.stock_code HAVING min(l.invoiced_at) <= t.timestamp
