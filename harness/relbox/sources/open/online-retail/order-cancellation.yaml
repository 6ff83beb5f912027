# When a known customer orders: will they cancel or return one of its products within 14 days?
database: db.yaml
task_type: binary_classification
entity_table: invoices
entity_col: invoice
time_col: invoiced_at
target_col: cancelled
anchors: events
history: rolling
timedelta: 14 days
train_timestamp: '2011-02-01'
val_timestamp: '2011-09-15'
test_timestamp: '2011-11-01'
query: |
  WITH cancelled AS (
    SELECT DISTINCT o.invoice
    FROM lines o JOIN lines c ON c.customer_id = o.customer_id AND c.stock_code = o.stock_code
      AND c.invoiced_at > o.invoiced_at AND c.invoiced_at <= o.invoiced_at + INTERVAL '{timedelta}'
    WHERE o.quantity > 0 AND c.quantity < 0)
  SELECT i.invoiced_at, i.invoice, c.invoice IS NOT NULL AS cancelled
  FROM invoices i LEFT JOIN cancelled c ON c.invoice = i.invoice
  WHERE NOT i.is_cancellation AND i.customer_id IS NOT NULL
