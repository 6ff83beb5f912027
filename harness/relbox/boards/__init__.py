"""Leaderboards, derived from result records, imported results and the paper's table."""

from relbox.boards.assembly import Leaderboard, leaderboard

__all__ = ["Leaderboard", "leaderboard"]
