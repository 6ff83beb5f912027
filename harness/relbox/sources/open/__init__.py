"""The `open` suite: a folder for each database, with its tables, its data card and its tasks as ordinary YAML."""

from pathlib import Path

FOLDER = Path(__file__).parent
DATA_STATE = "open-1"
"""Any change to a table or to a task makes a new state, because scores from before it cannot be compared."""
