"""getML at its defaults: FastProp aggregates the entity's children, and XGBoost learns from the result."""

import os
import tempfile
from pathlib import Path

import getml
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from relbox_sdk import Database, Profile, Split, System, Table, Task, types

_MOST_CATEGORIES = 1000


class GetML(System):
    profiles = {"quick": Profile(), "paper": Profile()}
    takes_events = False
    incremental = True

    def run(
        self, task: Task, inner_split: Split, outer_split: Split, *, seed: int, time_limit: float | None = None
    ) -> np.ndarray:
        assert outer_split.test is not None
        _start_engine()
        db, threads = outer_split.db, self.context.threads
        self.roles = {name: _roles(table) for name, table in db.table_dict.items()}
        population, children = self._population(task, db, outer_split.train_and_val), self._children(task, db)
        model = getml.data.DataModel(population.to_placeholder("population"))
        for name, child in children.items():
            model.add(child.to_placeholder(name))
            times = "time" if "time" in child.colnames else None
            model.population.join(getattr(model, name), on="key", time_stamps=times)
        losses, trees = getml.feature_learning.loss_functions, getml.predictors
        loss = losses.CrossEntropyLoss if task.is_binary else losses.SquareLoss
        pipeline = getml.Pipeline(
            data_model=model,
            feature_learners=[getml.feature_learning.FastProp(num_threads=threads)] if children else [],
            predictors=[(trees.XGBoostClassifier if task.is_binary else trees.XGBoostRegressor)(n_jobs=threads)],
            loss_function=loss,
        )
        self.context.cache["pipeline"] = pipeline.fit(population, children, check=False)
        with tempfile.TemporaryDirectory() as folder:
            getml.project.save("project", target_dir=folder)
            self.project, self.pipeline_id = (Path(folder) / "project.getml").read_bytes(), pipeline.id
        return self.predict(task, db, outer_split.test)

    def predict(self, task: Task, db: Database, table: Table) -> np.ndarray:
        if "pipeline" not in self.context.cache:
            _start_engine()
            with tempfile.NamedTemporaryFile(suffix=".getml") as file:
                Path(file.name).write_bytes(self.project)
                getml.project.load(file.name, name=Path(file.name).stem)
            self.context.cache["pipeline"] = getml.pipeline.load(self.pipeline_id)
        return self.context.cache["pipeline"].predict(self._population(task, db, table), self._children(task, db))[:, 0]

    def _population(self, task: Task, db: Database, labels: Table) -> getml.DataFrame:
        rows, roles = labels.arrow, self.roles[task.entity_table]
        # getML wants a target in the rows to predict too.
        target = rows[task.target_col] if task.target_col in rows.column_names else pa.array(np.zeros(len(rows)))
        attributes = db.table_dict[task.entity_table].read(list(roles)).take(rows[task.entity_col]) if roles else {}
        columns = {"key": ("join_key", rows[task.entity_col]), "time": ("time_stamp", rows[task.time_col])}
        return _upload("population", columns | {"target": ("target", target)}, roles, attributes)

    def _children(self, task: Task, db: Database) -> dict[str, getml.DataFrame]:
        children: dict[str, getml.DataFrame] = {}
        for name, table in db.table_dict.items():
            for key in (key for key, parent in table.fkey_col_to_pkey_table.items() if parent == task.entity_table):
                rows, title = table.arrow.filter(pc.is_valid(table.arrow[key])), f"child{len(children)}"
                time = {"time": ("time_stamp", rows[table.time_col])} if table.time_col else {}
                children[title] = _upload(title, {"key": ("join_key", rows[key])} | time, self.roles[name], rows)
        return children


def _start_engine() -> None:
    # A machine with a network has routes, below the file's heading.
    if len(Path("/proc/net/route").read_text().splitlines()) > 1:
        raise RuntimeError("getML's engine opens ports and reports its use, so run it in Docker or the sandbox.")
    os.environ["USER"] = "getml"  # It does not start without a user's name.
    home = tempfile.mkdtemp()
    getml.engine.launch(allow_push_notifications=False, launch_browser=False, home_directory=home, quiet=True)
    getml.engine.set_project(Path(home).name)


def _roles(table: Table) -> dict[str, str]:
    roles = {}
    for field in table.schema:
        if field.name in (table.pkey_col, table.time_col, *table.fkey_col_to_pkey_table):
            continue
        if types.is_number(field.type) or pa.types.is_boolean(field.type):
            roles[field.name] = "numerical"
        elif types.is_text(field.type) and pc.count_distinct(table.arrow[field.name]).as_py() <= _MOST_CATEGORIES:
            roles[field.name] = "categorical"
    return roles


def _upload(
    title: str, columns: dict[str, tuple[str, pa.Array]], roles: dict[str, str], attributes: pa.Table
) -> getml.DataFrame:
    """`columns` has a role and the cells for each name. Attributes are numbered, since getML restricts names."""
    columns = columns | {f"column{place}": (role, attributes[name]) for place, (name, role) in enumerate(roles.items())}
    kinds = {"join_key": pa.string(), "categorical": pa.string(), "time_stamp": pa.timestamp("ns")}
    rows = pa.table({name: cells.cast(kinds.get(role, pa.float64()), False) for name, (role, cells) in columns.items()})
    names: dict[str, list[str]] = {}
    for name, (role, _) in columns.items():
        names.setdefault(role, []).append(name)
    return getml.DataFrame.from_arrow(rows, title, roles=names)
