"""Drafting a database file from the tables themselves, for `relbox init` and for questions in one line."""
