"""RelBench in the layout of relbench 3, from a folder or from the Hub at one commit. It is a data state of its own."""

from pathlib import Path

import pandas as pd
import yaml

from relbox.core import hub
from relbox.core.errors import RelboxError
from relbox.core.settings import Settings
from relbox.sources.relbench.version2 import require_tables, task_data
from relbox.tasks.task_data import SourceTable, TaskData
from relbox_sdk import Task, TaskType

REPOSITORY = "stanford-star/relbench-v1"
STATE = "relbench-3"
# From a field of `Task` to its key in a task's manifest.
_ENTITY_KEYS = {key: key for key in ("entity_table", "entity_col", "target_col")}
_RECOMMENDATION_KEYS = {
    "entity_table": "src_entity_table",
    "entity_col": "src_entity_col",
    "item_table": "dst_entity_table",
    "target_col": "dst_entity_col",
    "k": "eval_k",
}


def load(database: str, name: str, settings: Settings) -> TaskData:
    source = Path(settings.relbench3)
    on_hub = not source.is_dir()
    if on_hub and "/" in settings.relbench3:
        raise RelboxError(f"{source} is not a folder; give a folder of RelBench 3 databases, or a revision on the Hub.")
    revision = settings.relbench3

    def get(path: str) -> Path:
        nonlocal revision
        if not on_hub:
            found = (source if source.name == database else source / database) / path
            if not found.is_file():
                raise RelboxError(f"{found} does not exist, so {source} does not hold {database}/{name}.")
            return found.absolute()
        # The first file settles the commit, so that a branch that moves cannot mix two states.
        found, revision = hub.fetch(REPOSITORY, revision, f"{database}/{path}", settings, kind="dataset")
        return found

    manifests = [get("manifest.yaml"), get(f"tasks/{name}/manifest.yaml")]
    try:
        facts, task_facts = (yaml.safe_load(path.read_bytes()) for path in manifests)
        fields = _RECOMMENDATION_KEYS if task_facts["task_type"] == TaskType.RECOMMENDATION else _ENTITY_KEYS
        task = Task(
            task_type=TaskType(task_facts["task_type"]),
            timedelta=pd.Timedelta(task_facts["timedelta"]).to_pytimedelta(),
            time_col=task_facts["time_col"],
            **{field: task_facts[key] for field, key in fields.items()},
        )
        tables = {
            table: SourceTable(
                path=get(f"db/{table}.parquet"),
                pkey_col=keys.get("pkey"),
                time_col=keys.get("time_col"),
                fkeys=keys.get("fkeys") or {},
                withheld=[column for owner, column in task_facts.get("remove_columns") or () if owner == table],
            )
            for table, keys in sorted(facts["tables"].items())
        }
        val, test = (pd.Timestamp(facts[key]).to_pydatetime() for key in ("val_timestamp", "test_timestamp"))
    except (yaml.YAMLError, KeyError, TypeError, ValueError, AttributeError) as error:
        raise RelboxError(f"{manifests[0]} or {manifests[1]} is not a RelBench 3 manifest: {error!r}.") from None
    require_tables(task, tables, manifests[0].parent)
    labels = [get(f"tasks/{name}/{part}.parquet") for part in ("train", "val", "test")]
    state = f"{STATE}@{revision}" if on_hub else STATE
    return task_data(f"{database}/{name}", state, task, tables, (val, test), labels[0].parent)
