"""Where tasks come from: RelBench, and databases that users describe in YAML."""
