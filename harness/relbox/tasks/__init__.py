"""A task as methods receive it: censored tables and label tables, as Parquet files."""
