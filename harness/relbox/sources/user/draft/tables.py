"""Finding the tables of a folder, a file, a server or a dict of frames."""

import contextlib
import glob
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from relbox.core.errors import RelboxError
from relbox.core.settings import Settings
from relbox.sources.user.loading import cached
from relbox.sources.user.read.declared import Declared
from relbox.sources.user.read.formats import delta, embedded, excel, text
from relbox.sources.user.read.formats.frames import Frame
from relbox.sources.user.read.formats.postgres import PostgresTable, Server
from relbox.sources.user.read.formats.signatures import file_format
from relbox.sources.user.read.source import TableSource
from relbox.sources.user.read.staging import save
from relbox.sources.user.spec.database import TableSpec
from relbox.sources.user.spec.names import ANCHOR_TABLE, is_hidden, unused_name, with_home
from relbox.sources.user.spec.urls import check_postgres, is_url, without_password

Source = str | Path | Mapping[str, Any]
"""A folder, a file, a PostgreSQL URL, or frames by the names of their tables."""

_SUFFIX = re.compile(r"(?i)(?:\.[^.]+)?(?:\.(?:gz|bz2|xz|zst|zip))?$")
_TABLE_SUFFIX = re.compile(r"(?i)\.(?:csv|tsv|parquet|pq)\b")
_OTHER_SUFFIX = re.compile(r"(?i)\.(?:ya?ml|jsonl?|ndjson|sql|py|ipynb|md|html|xml|log|bak)\b")
_DEFAULT_SHEET = re.compile(r"(?i)(?:sheet|tabelle|feuil|hoja|foglio|planilha|blad) ?\d*")
_DRAFTS = ("db.yaml", "task.yaml")


@dataclass
class Found:
    name: str
    """What messages call the source."""
    folder: Path
    """The tables' paths start here."""
    tables: dict[str, TableSpec] = field(default_factory=dict)
    declared: dict[str, Declared] = field(default_factory=dict)
    """Parents have the names that they have in `tables`."""
    stored_names: dict[str, str] = field(default_factory=dict)
    """What a server calls each table. Its rows are read from a copy."""
    notes: list[str] = field(default_factory=list)

    def add(self, table: str, spec: TableSpec) -> str:
        self.tables[table := unused_name(table, [ANCHOR_TABLE, *self.tables])] = spec
        return table

    def add_database(self, declared: Mapping[str, Declared], specs: Mapping[str, TableSpec]) -> dict[str, str]:
        """Gives each stored table's name in the draft, which lacks the schema if that leaves it unique."""
        short = [table.rpartition(".")[2] for table in specs]
        names = {
            table: self.add(last if short.count(last) == 1 and last else table.replace(".", "_"), specs[table])
            for table, last in zip(specs, short, strict=True)
        }
        any_case = {table.lower(): drafted for table, drafted in names.items()} | names
        for table, drafted in names.items():
            links = declared[table].links
            parents = [any_case.get(link.parent) or any_case.get(link.parent.lower()) for link in links]
            kept = [link._replace(parent=parent) for link, parent in zip(links, parents, strict=True) if parent]
            self.declared[drafted] = Declared(pkey=declared[table].pkey, links=kept)
        return names


def find_tables(source: Source, settings: Settings) -> Found:
    if isinstance(source, Mapping):
        found = _frames(source, settings)
    elif is_url(source):
        found = _server(str(source), settings)
    elif (path := Path(with_home(str(source)))).is_dir():
        found = _folder(path)
    elif path.is_file():
        _add_files(found := Found(str(path), path.parent), [path])
    elif "@" in path.parent.name or "password" in str(path):  # Do not repeat a mistyped URL.
        raise RelboxError("There is no such folder or file. A server's URL is postgresql://USER@HOST/DATABASE.")
    else:
        raise RelboxError(
            f"There is no folder or file {path}. Give the one that holds your tables, or a PostgreSQL URL."
        )
    if not found.tables:
        raise RelboxError(
            f"{found.name} holds no CSV, Parquet, Excel, DuckDB or SQLite file, and no other table that can be read. "
            "To try relbox, run `relbox init FOLDER --demo`."
        )
    return found


def _frames(frames: Mapping[str, Any], settings: Settings) -> Found:
    folder, specs = _copy({str(table): Frame(table, frame) for table, frame in frames.items()}, settings)
    found = Found("The dict of frames", folder)
    for table, spec in specs.items():
        found.add(table, spec)
    return found


def _server(url: str, settings: Settings) -> Found:
    """The tables are copied once, so that the draft and all that follows see one snapshot."""
    check_postgres(url, without_password(url))
    with contextlib.ExitStack() as stack:
        server = Server(url, stack)
        declared = _without_views(server.declared())
        folder, specs = _copy({table: PostgresTable(server, table, TableSpec()) for table in declared}, settings)
    found = Found(server.name, folder)
    found.stored_names = {drafted: table for table, drafted in found.add_database(declared, specs).items()}
    return found


def _copy(sources: Mapping[str, TableSource], settings: Settings) -> tuple[Path, dict[str, TableSpec]]:
    files = {table: re.sub(r"\W", "_", f"{index}_{table}"[:50]) + ".parquet" for index, table in enumerate(sources)}

    def build(folder: Path) -> list[str]:
        for table, source in sources.items():
            save(source, folder / files[table])
        return list(sources)

    folder, _ = cached(settings, ["copy", files, [source.version() for source in sources.values()]], list[str], build)
    return folder, {table: TableSpec(path=file) for table, file in files.items()}


def _without_views(tables: Mapping[str, Declared]) -> Mapping[str, Declared]:
    """A view repeats other tables' rows, and may sum up later ones. Views count only if there is nothing else."""
    return {table: declared for table, declared in tables.items() if not declared.is_view} or tables


def _folder(folder: Path) -> Found:
    """The files of a subfolder make one table. So does the whole folder, if it is a Delta or partitioned table."""
    found = Found(str(folder), folder)
    paths = sorted(path for path in folder.iterdir() if not is_hidden(path.name) and path.name not in _DRAFTS)
    subfolders = [path for path in paths if path.is_dir()]
    whole = (folder / delta.LOG).is_dir() or any("=" in path.name for path in subfolders)
    for path in [folder] if whole else subfolders:
        suffixes = {_split(file)[1] for file in path.rglob("*") if file.is_file() and not is_hidden(file.name)}
        for suffix in sorted(filter(_TABLE_SUFFIX.match, suffixes)):
            start = "" if whole else f"{glob.escape(path.name)}/"
            found.add(path.resolve().name if whole else path.name, TableSpec(path=f"{start}**/*{suffix}"))
    _add_files(found, [] if whole else [path for path in paths if path.is_file()])
    return found


def _add_files(found: Found, paths: list[Path]) -> None:
    """Numbered files, such as orders_1.csv and orders_2.csv, make one table."""
    series: dict[str, list[str]] = {}
    for path in paths:
        (stem, suffix), kind = _split(path), file_format(path)
        if _OTHER_SUFFIX.match(suffix) and len(paths) > 1:
            continue
        if kind in ("sqlite", "duckdb"):
            declared = _without_views(embedded.tables_inside(path))
            found.add_database(declared, {table: TableSpec(path=path.name, table=table) for table in declared})
        elif kind == "workbook":
            for sheet in excel.visible_sheets(path):
                found.add(stem if _DEFAULT_SHEET.fullmatch(sheet) else sheet, TableSpec(path=path.name, table=sheet))
        elif kind == "parquet" or _TABLE_SUFFIX.match(suffix) or text.looks_like_table(path):
            series.setdefault(re.sub(r"(?<=\w)(?:[-_ ]\d+)+$", "", stem), []).append(path.name)
        else:
            found.notes.append(f"{path.name} is not read: it does not start like a table.")
    for table, names in series.items():
        found.add(table, TableSpec(path=names[0] if len(names) == 1 else names))


def _split(path: Path) -> tuple[str, str]:
    """A file's name without, and with only, its suffix. That of orders.csv.gz is .csv.gz."""
    stem = _SUFFIX.sub("", path.name, count=1)
    return stem, path.name[len(stem) :]
