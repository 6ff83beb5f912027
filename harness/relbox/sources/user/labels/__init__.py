"""The anchors of each split, and the query that gives their labels."""
