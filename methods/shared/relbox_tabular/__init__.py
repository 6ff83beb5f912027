"""What the tabular methods share: column typing and gradient boosting."""
