"""relbox: a benchmark for relational learning in which every method runs in its own image."""
