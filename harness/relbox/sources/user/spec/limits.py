"""The sizes past which a database or a task is refused."""

MAX_TABLE_BYTES = 200 * 10**9
MAX_TABLE_ROWS = 10**9
MAX_COLUMNS = 2_000
MAX_LINE_LETTERS = 2**24
"""In one line of a text file, and in one value."""
MAX_YAML_BYTES = 2**24
MAX_ANCHORS = 10_000
"""Anchor times in one split."""
MAX_LABEL_ROWS = 50_000_000
"""In one split. Label tables are held in memory, at 24 bytes a row."""
MAX_CLASSES = 1_000
MAX_RECOMMENDED = 1_000
"""Items in one recommendation."""
MAX_QUESTION_LENGTH = 4_000
MIN_TRAIN_ANCHORS = 3
MEMORY_LIMIT = "1GB"
"""What DuckDB keeps in memory. The rest goes to disk."""
