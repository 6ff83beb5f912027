"""Running methods on tasks."""
