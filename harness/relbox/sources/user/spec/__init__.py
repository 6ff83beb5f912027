"""The two YAML files: their keys, their limits and how they are read."""
