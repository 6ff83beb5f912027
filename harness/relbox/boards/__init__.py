"""Leaderboards, derived from result records, imported results and the paper's table."""
