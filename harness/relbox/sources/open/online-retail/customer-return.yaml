# Will a customer who ordered in the last 90 days order again in the next 30?
database: db.yaml
task_type: binary_classification
entity_table: customers
entity_col: customer_id
time_col: timestamp
target_col: orders_again
history: rolling
timedelta: 30 days
train_timestamp: '2011-02-01'
val_timestamp: '2011-08-09'
test_timestamp: '2011-10-08'
num_eval_timestamps: 2
query: |
  WITH orders AS (SELECT * FROM invoices WHERE NOT is_cancellation AND customer_id IS NOT NULL),
  active AS (
    SELECT DISTINCT t.timestamp, o.customer_id
    FROM timestamp_df t JOIN orders o ON o.invoiced_at > t.timestamp - INTERVAL 90 DAY AND o.invoiced_at <= t.timestamp)
  SELECT a.timestamp, a.customer_id, count(o.invoice) > 0 AS orders_again
  FROM active a LEFT JOIN orders o ON o.customer_id = a.customer_id
    AND o.invoiced_at > a.timestamp AND o.invoiced_at <= a.timestamp + INTERVAL '{timedelta}'
  GROUP BY a.timestamp, a.customer_id
