"""Keeping a task's own tables out of a method, whatever `data` in its method.toml names."""

import contextlib
import filecmp
from collections.abc import Iterable, Iterator
from pathlib import Path

from relbox.core.errors import RelboxError
from relbox.core.settings import Settings
from relbox.packaging.manifest import find_folder
from relbox.sources.open import FOLDER as OPEN_SUITE


def refuse_task_data(method: str, task_files: Iterable[Path], settings: Settings) -> None:
    """Refuse a method folder that packs a table, or a copy of one.

    The tables are those of the given task files, of the YAML files in the method's folder, and the built-in ones.
    """
    folder = find_folder(method)
    if not folder or not folder.data:
        return
    described = [*task_files, *folder.folder.rglob("*.yaml"), *folder.folder.rglob("*.yml")]
    tables = {*_tables(described), *settings.relbench_cache.rglob("*.parquet"), *OPEN_SUITE.glob("*/*.parquet")}
    for name, path in folder.data_files().items():
        if path.resolve().is_relative_to(settings.cache.resolve()) or any(
            filecmp.cmp(path, table, shallow=False) for table in tables
        ):
            raise RelboxError(
                f"{folder.folder / 'method.toml'}: `data` names {name}, which holds a task's uncensored data. A method "
                "gets its tables from relbox; take the file out of `data`."
            )


def _tables(yaml_files: Iterable[Path]) -> Iterator[Path]:
    from relbox.sources.user.spec.database import read_database
    from relbox.sources.user.spec.document import read_mapping
    from relbox.sources.user.spec.task import read_task_database

    for path in yaml_files:
        for read in (read_database, lambda path: read_task_database(str(read_mapping(path).get("database")), path)):
            with contextlib.suppress(RelboxError):  # It is a file of the other kind, or of neither.
                database = read(path)
                for table in database.tables:
                    with contextlib.suppress(RelboxError):
                        yield from database.files(table)
