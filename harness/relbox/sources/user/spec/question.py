"""The task file that holds a question in one line, in place of the query and the keys that follow from it."""

from pathlib import Path
from typing import Annotated, Any

import msgspec

from relbox.core.errors import RelboxError
from relbox.sources.user.spec.document import Name, convert, doc
from relbox.sources.user.spec.task import TaskSpec

_OPTIONAL = (
    *("timedelta", "val_timestamp", "test_timestamp", "train_timestamp", "num_eval_timestamps"),
    *("history", "metric", "entities", "at_timestamp", "waive"),
)

QuestionSpec: Any = msgspec.defstruct(
    "QuestionSpec",
    [
        ("database", TaskSpec.__annotations__["database"]),
        ("ask", Annotated[Name, doc("A question in one line: PREDICT ... FOR EACH ...")]),
        *((key, TaskSpec.__annotations__[key], msgspec.field(default_factory=lambda: None)) for key in _OPTIONAL),
    ],
    namespace={"__doc__": "A question about a database. The cut-offs are chosen from the data unless they are given."},
    forbid_unknown_fields=True,
)


def check_question_keys(document: dict[Any, Any], path: Path) -> None:
    for key in TaskSpec.__struct_fields__:
        if key in document and key not in QuestionSpec.__struct_fields__:
            raise RelboxError(f"{path}: {key}: it follows from `ask`. Remove one of the two keys.")
    convert(document, QuestionSpec, f"{path}: ")
