"""For each kind of task, how the query's label column is read."""

from relbox.sources.user.labels.tables import Tables
from relbox.sources.user.read.keys import key_match
from relbox.sources.user.spec.task import TaskFile
from relbox.sources.user.sql.engine import is_number, name
from relbox_sdk import TaskType

_TRUE, _FALSE = "'1', 'true', 't', 'yes', 'y'", "'0', 'false', 'f', 'no', 'n'"


class Target:
    expected: str
    """What a label must be."""
    one_row_each = True
    """Whether the query gives one row for each anchor and entity."""
    select = "target"
    """SQL for `LabelRows.target` and, where the label is no number, `LabelRows.values`."""

    def __init__(self, task: TaskFile, tables: Tables) -> None:
        self.task, self.tables = task, tables

    def read(self, value: str, kind: str) -> str:
        """SQL for the label, which is null where this kind of task does not allow the value."""
        raise NotImplementedError

    def join(self, value: str, kind: str) -> str:
        """The join that `read` needs."""
        return ""


class _Number(Target):
    expected = "a finite number"

    def read(self, value: str, kind: str) -> str:
        if not is_number(kind) and kind != "BOOLEAN":
            raise self.task.refuse("target_col", f"{self.task.spec.target_col} is {kind}. Cast it to a number.")
        return f"CASE WHEN isfinite(CAST({value} AS DOUBLE)) THEN CAST({value} AS DOUBLE) END"


class _YesOrNo(Target):
    expected = "0 or 1 (true/false and yes/no also do)"

    def read(self, value: str, kind: str) -> str:
        if is_number(kind) or kind == "BOOLEAN":
            return f"CASE CAST({value} AS DOUBLE) WHEN 0 THEN 0 WHEN 1 THEN 1 END::BIGINT"
        word = f"lower(CAST({value} AS VARCHAR))"
        return f"CASE WHEN {word} IN ({_FALSE}) THEN 0 WHEN {word} IN ({_TRUE}) THEN 1 END::BIGINT"


class _Class(Target):
    expected = "a value"
    select = "CAST(hash(target) >> 1 AS BIGINT), target"

    def read(self, value: str, kind: str) -> str:
        text = f"CAST({value} AS VARCHAR)"
        # A class keeps its name when a later export turns a column of whole numbers into one of decimals.
        return rf"regexp_replace({text}, '\.0+$', '')" if is_number(kind) else text


class _Items(Target):
    one_row_each = False
    select = "CAST(hash(list_sort(list(DISTINCT target))) >> 1 AS BIGINT), list_sort(list(DISTINCT target))"

    def __init__(self, task: TaskFile, tables: Tables) -> None:
        super().__init__(task, tables)
        self._table = str(task.spec.item_table)
        self.expected = f"the key of one row of {self._table}"

    def read(self, value: str, kind: str) -> str:
        return f"i.{name(str(self.tables.built[self._table].pkey_col))}"

    def join(self, value: str, kind: str) -> str:
        if kind.endswith("]"):
            raise self.task.refuse("target_col", f"{self.task.spec.target_col} is a list. Return a row for each item.")
        key = self.tables.built[self._table].own[self.tables.spec(self._table).key[0]]
        match = key_match(value, kind, f"i.{name(key)}", self.tables.types(self._table)[key])
        return f"LEFT JOIN {self.tables.stored(self._table)} i ON {match}"


TARGETS: dict[TaskType, type[Target]] = {
    TaskType.BINARY_CLASSIFICATION: _YesOrNo,
    TaskType.REGRESSION: _Number,
    TaskType.MULTICLASS_CLASSIFICATION: _Class,
    TaskType.RECOMMENDATION: _Items,
}
