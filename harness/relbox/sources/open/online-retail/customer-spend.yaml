# How many pounds of goods will a regular customer (three orders in the last 180 days) order in the next 30 days?
database: db.yaml
task_type: regression
entity_table: customers
entity_col: customer_id
time_col: timestamp
target_col: pounds
history: rolling
timedelta: 30 days
train_timestamp: '2011-02-01'
val_timestamp: '2011-08-09'
test_timestamp: '2011-10-08'
num_eval_timestamps: 2
query: |
  WITH regulars AS (
    SELECT t.timestamp, i.customer_id
    FROM timestamp_df t
    JOIN invoices i ON i.invoiced_at > t.timestamp - INTERVAL 180 DAY AND i.invoiced_at <= t.timestamp
    WHERE NOT i.is_cancellation AND i.customer_id IS NOT NULL
    GROUP BY t.timestamp, i.customer_id HAVING count(*) >= 3),
  goods AS (SELECT l.* FROM lines l JOIN products p USING (stock_code) WHERE p.is_goods AND l.quantity > 0)
  SELECT r.timestamp, r.customer_id, coalesce(sum(g.quantity * round(g.unit_price * 100)), 0) / 100 AS pounds
  FROM regulars r LEFT JOIN goods g ON g.customer_id = r.customer_id
    AND g.invoiced_at > r.timestamp AND g.invoiced_at <= r.timestamp + INTERVAL '{timedelta}'
  GROUP BY r.timestamp, r.customer_id
