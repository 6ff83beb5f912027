"""What the graph methods share: the database as a graph, temporal sampling, row encoders and the training loop."""
