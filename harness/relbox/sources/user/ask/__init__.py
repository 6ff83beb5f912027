"""Questions in one line, such as `PREDICT SUM(orders.amount, 0, 90) FOR EACH customers.id`, as ordinary tasks."""
