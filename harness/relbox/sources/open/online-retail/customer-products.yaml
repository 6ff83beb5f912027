# Which products will a customer order in the next 30 days?
database: db.yaml
task_type: recommendation
entity_table: customers
entity_col: customer_id
time_col: timestamp
target_col: stock_code
item_table: products
k: 10
history: rolling
timedelta: 30 days
train_timestamp: '2011-02-01'
val_timestamp: '2011-08-09'
test_timestamp: '2011-10-08'
num_eval_timestamps: 2
query: |
  SELECT DISTINCT t.timestamp, l.customer_id, l.stock_code
  FROM timestamp_df t
  JOIN lines l ON l.invoiced_at > t.timestamp AND l.invoiced_at <= t.timestamp + INTERVAL '{timedelta}'
  JOIN products p USING (stock_code)
  WHERE p.is_goods AND l.quantity > 0 AND l.customer_id IS NOT NULL
