"""Reading the two YAML files, with errors that name the file, the key and the nearest valid spelling."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar, get_args

import msgspec
import yaml

from relbox.core.errors import RelboxError
from relbox.sources.user.spec.model import (
    ANCHOR_TABLE,
    ColumnType,
    CompositeKey,
    DatabaseFile,
    Guard,
    TableSpec,
    TaskFile,
    TaskSpec,
    hint,
    with_home,
)
from relbox_sdk import TaskType

S = TypeVar("S", bound=msgspec.Struct)


class _Loader(yaml.SafeLoader):
    """Keeps scalars as written (YAML would make `no` false and the id `010` eight), and refuses a repeated key."""

    yaml_implicit_resolvers = {
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def compose_scalar_node(self, anchor: Any) -> yaml.ScalarNode:
        node = super().compose_scalar_node(anchor)
        if re.search(r"[\0\ud800-\udfff]", node.value):
            raise yaml.MarkedYAMLError(problem="an escape in it is no character", problem_mark=node.start_mark)
        return node

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"the key {key.value!r} is repeated", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return node


def read_task(path: Path) -> TaskFile:
    document = _mapping(path)
    if not document.keys() & {"database", "query", "entity_table"}:
        raise RelboxError(f"{path}: expected a task file, with `database` and `query`. Is this the database file?")
    if isinstance(document.get("task_type"), str):
        _choose(f"{path}: task_type", [document["task_type"]], map(str, TaskType))
    if isinstance(document.get("waive"), dict | list):
        _choose(f"{path}: waive", document["waive"], get_args(Guard))
    spec = _convert(document, TaskSpec, f"{path}: ")
    location = path.parent / with_home(spec.database)
    if not location.is_file():
        beside = (file.name for file in location.parent.glob("*.y*ml"))
        raise RelboxError(f"{path}: database: there is no file {location}. {hint(location.name, beside)}")
    task = TaskFile(path, spec, read_database(location))
    _choose(f"{path}: entity_table", [spec.entity_table], task.database.tables)
    key = task.database.tables[spec.entity_table].key
    if not key:
        raise task.refuse("entity_table", f"{spec.entity_table} has no primary key. Give it a `pkey` in {location}.")
    if len(key) != len(spec.entity_columns):
        raise task.refuse("entity_col", f"expected one column for each of {key}, got {spec.entity_columns}.")
    outputs = [spec.time_col, spec.target_col, *spec.entity_columns]
    if len({name.lower() for name in outputs}) < len(outputs):
        raise task.refuse("time_col, target_col, entity_col", f"expected different names, got {outputs}.")
    return task


def read_database(path: Path) -> DatabaseFile:
    tables: dict[str, TableSpec] = {}
    for name, description in _mapping(path).items():
        if not isinstance(name, str) or not name or name.lower() in {ANCHOR_TABLE, *map(str.lower, tables)}:
            raise RelboxError(
                f"{path}: {name!r} cannot name a table. Names differ in more than case, and {ANCHOR_TABLE} is reserved."
            )
        if isinstance(description, dict):
            if isinstance(types := description.get("types"), dict):
                _choose(f"{path}: {name}.types", types.values(), get_args(ColumnType))
            for column, link in fkeys.items() if isinstance(fkeys := description.get("fkeys"), dict) else ():
                if isinstance(link, dict):
                    _convert(link, CompositeKey, f"{path}: {name}.fkeys.{column}.")
        tables[name] = _convert({} if description is None else description, TableSpec, f"{path}: {name}.")
    database = DatabaseFile(path, tables)
    for name in tables:
        _check_table(database, name)
    if not any(table.time_col for table in tables.values()):
        raise RelboxError(f"{path}: no table has a `time_col`. Name the column that says when each row became known.")
    return database


def _check_table(database: DatabaseFile, name: str) -> None:
    table, where = database.tables[name], database.where(name)
    for column, link in table.links.items():
        _choose(f"{where}.fkeys.{column}", [link.table], database.tables)
        key = database.tables[link.table].key
        if not key:
            raise RelboxError(f"{where}.fkeys.{column}: {link.table} has no primary key. Give it a `pkey`.")
        if len(key) != len(link.columns):
            raise RelboxError(
                f"{where}.fkeys.{column}: the key of {link.table} is {key}, but the link has {link.columns}. "
                f"Write `{column}: {{columns: [...], table: {link.table}}}` with one column for each."
            )
    for key_name, names in ("pkey", table.key), ("columns", table.columns or []):
        if len(set(names)) < len(names):
            raise RelboxError(f"{where}.{key_name}: a column is listed twice in {names}. List each once.")
    for key_name, column in table.mentions() if table.columns else ():
        if key_name in ("pkey", "time_col", "fkeys") and column not in [*(table.columns or ()), *table.derived]:
            raise RelboxError(f"{where}.columns: it lacks {column!r}, which `{key_name}` names. Add it to the list.")


def _mapping(path: Path) -> dict[Any, Any]:
    try:
        document = yaml.load(path.read_bytes(), _Loader)
    except OSError as error:
        raise RelboxError(f"{path}: {error.strerror}. Expected a YAML file.") from None
    except yaml.reader.ReaderError as error:
        raise RelboxError(f"{path}: byte {error.position} is not YAML text. Save the file as UTF-8.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise RelboxError(
            f"{path}: line {line} is not valid YAML: {error.problem}. "
            "Indent with spaces, and quote values that hold `: ` or start with a symbol."
        ) from None
    except (RecursionError, ValueError, LookupError) as error:
        raise RelboxError(f"{path}: this is not plain YAML ({error}). Remove tags and deep nesting.") from None
    if not isinstance(document, dict) or not document:
        raise RelboxError(f"{path}: expected lines of `key: value`, found {'no keys' if document else 'nothing'}.")
    return document


def _choose(where: str, given: Iterable[object], valid: Iterable[str]) -> None:
    choices = list(valid)
    for value in given:
        if value not in choices:
            raise RelboxError(f"{where}: {value!r} is unknown. {hint(value, choices)}")


def _convert(document: object, kind: type[S], prefix: str) -> S:
    if isinstance(document, dict):
        _choose(f"{prefix.rstrip('.: ')}", document, kind.__struct_fields__)
    try:
        return msgspec.convert(document, kind, strict=False)
    except msgspec.ValidationError as error:
        problem, _, location = str(error).partition(" - at ")
        key = re.sub(r"^.*`\$\.?|`$", "", location)
        for word, plain in {"`object`": "a mapping", "`array`": "a list", "`str`": "text", "`null`": "nothing"}.items():
            problem = problem.replace(word, plain)
        problem = problem.replace("Object missing required field", "add the required key")
        raise RelboxError(f"{(prefix + key).rstrip('.: ')}: {problem[0].lower()}{problem[1:]}.") from None
