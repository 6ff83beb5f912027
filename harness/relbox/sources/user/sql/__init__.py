"""Running users' SQL in DuckDB, and the rules that it must keep."""
