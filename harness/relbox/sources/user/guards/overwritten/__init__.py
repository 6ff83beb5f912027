"""Finding columns that were overwritten after their row's time, such as a status or a running total."""
