# RelBench's rel-amazon, from the Parquet files of relbench 2.1.2. See ../README.md.
product:
  path: db/product.parquet
  pkey: product_id
customer:
  path: db/customer.parquet
  pkey: customer_id
review:
  path: db/review.parquet
  time_col: review_time
  fkeys: {customer_id: customer, product_id: product}
