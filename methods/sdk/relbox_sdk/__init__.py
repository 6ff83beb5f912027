"""What a method's author imports: the base classes, the data they receive and the search spaces."""

from relbox_sdk.method import (
    Context,
    Explanation,
    Method,
    Model,
    Needs,
    Profile,
    Reason,
    Refit,
    Secret,
    System,
    Weights,
)
from relbox_sdk.space import Choice, Constant, Float, Grid, Int, Sampled, Space, Tiered
from relbox_sdk.tables import Database, Split, Table
from relbox_sdk.task import Task, TaskType

__all__ = [
    "Choice",
    "Constant",
    "Context",
    "Database",
    "Explanation",
    "Float",
    "Grid",
    "Int",
    "Method",
    "Model",
    "Needs",
    "Profile",
    "Reason",
    "Refit",
    "Sampled",
    "Secret",
    "Space",
    "Split",
    "System",
    "Table",
    "Task",
    "TaskType",
    "Tiered",
    "Weights",
]
