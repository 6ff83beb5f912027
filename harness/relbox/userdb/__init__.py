"""Tasks on a user's own database, declared in YAML: read, checked, guarded and cached."""

from relbox.userdb.demo_data import DEMO_TASKS, demo_task, write_demo
from relbox.userdb.forecast import Forecast, load_forecast
from relbox.userdb.loading import load_task

__all__ = ["DEMO_TASKS", "Forecast", "demo_task", "load_forecast", "load_task", "write_demo"]
