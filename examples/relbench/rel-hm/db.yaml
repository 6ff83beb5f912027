# RelBench's rel-hm, from the Parquet files of relbench 2.1.2. See ../README.md.
article:
  path: db/article.parquet
  pkey: article_id
customer:
  path: db/customer.parquet
  pkey: customer_id
transactions:
  path: db/transactions.parquet
  time_col: t_dat
  fkeys: {customer_id: customer, article_id: article}
