"""The report: one self-contained HTML page, its figures as files, and the boards as text."""
