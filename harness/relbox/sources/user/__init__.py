"""Tasks on a user's own database, declared in YAML: read, checked, guarded and cached."""

from relbox.sources.user.demo_data import DEMO_TASKS, demo_task, write_demo
from relbox.sources.user.forecast import Forecast, load_forecast
from relbox.sources.user.loading import load_task

__all__ = ["DEMO_TASKS", "Forecast", "demo_task", "load_forecast", "load_task", "write_demo"]
