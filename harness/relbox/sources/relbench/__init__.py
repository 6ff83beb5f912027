"""RelBench's tasks, read from either of its two layouts."""
