customers: {pkey: customer_id, time_col: first_invoiced_at}
products: {pkey: stock_code, time_col: first_invoiced_at}
invoices:
  pkey: invoice
  time_col: invoiced_at
  fkeys: {customer_id: customers}
lines:
  time_col: invoiced_at
  fkeys: {invoice: invoices, customer_id: customers, stock_code: products}
