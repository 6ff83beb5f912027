"""The kinds of `TableSource`, one in each module."""
