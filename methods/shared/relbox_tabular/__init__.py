"""What the tabular methods share: column typing, gradient boosting, and the effects behind a prediction."""
