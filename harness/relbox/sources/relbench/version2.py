"""RelBench in the layout of relbench 2.1.2, the paper's data state: read from its cache folder, fetched on demand."""

import datetime
import json
import sys
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from relbox.core import cache, files
from relbox.core.errors import RelboxError
from relbox.core.settings import Settings
from relbox.sources.relbench.facts import RELBENCH
from relbox.tasks.task_data import SourceTable, TaskData
from relbox_sdk import Task, TaskType

OFFICIAL = "relbench-2.1.2"


def load(database: str, name: str, settings: Settings) -> TaskData:
    facts = RELBENCH[database]
    task_facts = facts["tasks"].get(name) or facts["recommendation"][name]
    task = Task(
        task_type=TaskType(task_facts.get("task_type", TaskType.RECOMMENDATION)),
        entity_table=task_facts["entity_table"],
        entity_col=task_facts["entity_col"],
        time_col=facts["time_col"],
        target_col=task_facts["target_col"],
        timedelta=datetime.timedelta(days=task_facts["window_days"]),
        item_table=task_facts.get("item_table"),
        k=task_facts.get("k", 0),
    )
    folder, cutoffs = settings.relbench_cache / database, (facts["val_cutoff"], facts["test_cutoff"])
    official = _provide(f"{database}/db", facts["digest"], settings)
    tables = {path.stem: _source_table(path) for path in sorted((folder / "db").glob("*.parquet"))}
    require_tables(task, tables, folder / "db")
    labels = folder / "tasks" / name
    if "visits" in task_facts and not official and not any(labels.glob("*.parquet")):
        labels = _made_labels(task_facts["visits"], task, tables, cutoffs, settings)
    else:
        official &= _provide(f"{database}/tasks/{name}", task_facts["digest"], settings)
    state = OFFICIAL if official else f"{OFFICIAL}-unofficial"
    return task_data(f"{database}/{name}", state, task, tables, cutoffs, labels)


def _provide(part: str, digest: str, settings: Settings) -> bool:
    """Fetch this folder of the cache if it is empty. Returns whether it is the published one."""
    if not any((settings.relbench_cache / part).glob("*.parquet")):
        _fetch(part, digest, settings)
    return _is_official(part, digest, settings)


def _made_labels(
    visits: str,
    task: Task,
    tables: Mapping[str, SourceTable],
    cutoffs: tuple[datetime.datetime, datetime.datetime],
    settings: Settings,
) -> Path:
    def build(folder: Path) -> list[str]:
        from relbox.sources.relbench.visits import write_labels

        return write_labels(visits, task, tables, cutoffs, folder)

    stamps = [files.file_stamp(table.path) for table in tables.values()]
    entry = cache.entry_path(settings.cache, "labels", ["visits", visits, task, cutoffs, stamps])
    cache.cached(entry, list[str], build)
    return entry


def require_tables(task: Task, tables: Mapping[str, SourceTable], folder: Path) -> None:
    parents = {parent for table in tables.values() for parent in table.fkeys.values()}
    if missing := sorted({task.entity_table, task.item_table or task.entity_table, *parents} - tables.keys()):
        raise RelboxError(f"{folder} lacks the table `{missing[0]}`; delete it to fetch it again.")


def task_data(
    name: str,
    data_state: str,
    task: Task,
    tables: Mapping[str, SourceTable],
    cutoffs: tuple[datetime.datetime, datetime.datetime],
    label_folder: Path,
) -> TaskData:
    """Both of RelBench's layouts keep a task's labels in one folder."""
    train, val, test = (_labels(label_folder / f"{part}.parquet", task) for part in ("train", "val", "test"))
    return TaskData(
        name=name,
        data_state=data_state,
        task=task,
        tables=tables,
        val_cutoff=cutoffs[0],
        test_cutoff=cutoffs[1],
        train=train,
        val=val,
        test=test,
    )


def _labels(path: Path, task: Task) -> pa.Table:
    try:
        return pq.ParquetFile(path).read().select([task.time_col, task.entity_col, task.target_col])
    except (OSError, KeyError, pa.ArrowException) as error:
        raise _damaged(path, error) from None


def _source_table(path: Path) -> SourceTable:
    try:
        metadata = pq.read_schema(path).metadata or {}
        pkey, time, fkeys = (json.loads(metadata[key]) for key in (b"pkey_col", b"time_col", b"fkey_col_to_pkey_table"))
    except (OSError, KeyError, ValueError, pa.ArrowException) as error:
        raise _damaged(path, error) from None
    return SourceTable(path=path, pkey_col=pkey, time_col=time, fkeys=fkeys)


def _damaged(path: Path, error: Exception) -> RelboxError:
    return RelboxError(f"{path} is not a whole RelBench table ({error}); delete {path.parent} to fetch it again.")


def _fetch(part: str, digest: str, settings: Settings) -> None:
    import pooch

    folder = settings.relbench_cache / part
    url = f"{settings.relbench_url.rstrip('/')}/{part}.zip"
    pooch.get_logger().setLevel("ERROR")
    with files.locked(folder):
        if any(folder.glob("*.parquet")):
            return
        print(f"Fetching {url}", file=sys.stderr)
        try:
            archive = pooch.retrieve(url, f"sha256:{digest}", f"{folder.name}.zip", folder.parent, progressbar=True)
        except OSError as error:
            raise RelboxError(
                f"{url} could not be fetched ({type(error).__name__}). Point RELBENCH_CACHE_DIR at a filled cache or "
                "RELBOX_RELBENCH_URL at a mirror, or use RelBench 3's data with `--relbench3 main`."
            ) from None
        except ValueError:
            raise RelboxError(
                f"The download of {url} is corrupt or has been replaced: its SHA-256 is not {digest}. Nothing was "
                "kept; try again."
            ) from None
        with files.atomic(folder) as unpacked, zipfile.ZipFile(archive) as members:
            unpacked.mkdir()
            for name, member in _tables_in(members).items():
                member.filename = name
                members.extract(member, unpacked)


def _tables_in(archive: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    """By file name, because some archives have a top folder and some do not. Hidden files are macOS's metadata."""
    named = {Path(member.filename).name: member for member in archive.infolist()}
    return {name: member for name, member in named.items() if name.endswith(".parquet") and not name.startswith(".")}


def _is_official(part: str, digest: str, settings: Settings) -> bool:
    """Whether the folder holds exactly the tables of the published archive, which then lies beside it."""
    folder = settings.relbench_cache / part
    archive = folder.with_name(f"{folder.name}.zip")
    if not archive.exists():
        return False
    tables = sorted(folder.glob("*.parquet"))

    def compare(_: Path) -> bool:
        if files.file_digest(archive) != digest:
            return False
        with zipfile.ZipFile(archive) as members:
            published = {name: member.CRC for name, member in _tables_in(members).items()}
        return published == {path.name: _crc(path) for path in tables}

    key = [digest, [files.file_stamp(path) for path in (archive, *tables)]]
    return cache.cached(cache.entry_path(settings.cache, "checks", key), bool, compare)


def _crc(path: Path) -> int:
    crc = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            crc = zlib.crc32(block, crc)
    return crc
