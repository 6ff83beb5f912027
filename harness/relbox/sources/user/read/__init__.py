"""From a user's files to typed Parquet tables whose keys are row positions."""
