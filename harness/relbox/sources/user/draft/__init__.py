"""Drafting the two YAML files from tables, for `relbox init`."""
