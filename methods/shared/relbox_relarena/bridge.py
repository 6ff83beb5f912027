"""Base classes that take their declarations from an entry of RelArena's registry, and pass calls on to it."""

from typing import Any, ClassVar

import relarena_core
from numpy.typing import ArrayLike

from relbox_relarena.objects import LazyTable, UnlabelledTask, database, splits
from relbox_relarena.spaces import translate
from relbox_sdk import Database, Method, Model, Profile, Refit, Split, System, Table, Task


class _Bridged(Method):
    registered: ClassVar[Any]

    @classmethod
    def _adopt(cls, name: str, contract: type) -> None:
        relarena_core.discover_models()
        cls.registered = relarena_core.registry.get(name)
        if not issubclass(cls.registered, contract):
            raise TypeError(f"`{name}` is no {contract.__name__}; models take BridgedModel, systems BridgedSystem.")
        supported = {task_type.value for task_type in cls.registered.supported_task_types}
        cls.task_types = tuple(task_type for task_type in Method.task_types if task_type.value in supported)


class BridgedModel(_Bridged, Model):
    """Subclass it as `class Mine(BridgedModel, name="registered-name")`."""

    def __init_subclass__(cls, *, name: str) -> None:
        cls._adopt(name, relarena_core.RelArenaModel)
        cls.refit = Refit.UNION if cls.registered.refit_on_full_data else Refit.TRAIN_ONLY
        if "search_space" not in vars(cls):
            cls.search_space = translate(relarena_core.registry.search_space(name))

    def fit(
        self,
        task: Task,
        db: Database,
        train_table: Table,
        val_table: Table | None,
        *,
        seed: int,
        time_limit: float | None = None,
    ) -> None:
        tables = LazyTable(train_table), None if val_table is None else LazyTable(val_table)
        self.model = self.registered(self.config)
        self.model.fit(UnlabelledTask(task), database(db), *tables, seed=seed, time_limit=time_limit)

    def predict(self, task: Task, db: Database, table: Table) -> ArrayLike:
        return self.model.predict(UnlabelledTask(task), database(db), LazyTable(table))


class BridgedSystem(_Bridged, System):
    """Subclass it as `class Mine(BridgedSystem, name="registered-name")`."""

    profiles = {"quick": Profile(), "paper": Profile()}

    def __init_subclass__(cls, *, name: str) -> None:
        cls._adopt(name, relarena_core.RelArenaSystem)

    def run(
        self, task: Task, inner_split: Split, outer_split: Split, *, seed: int, time_limit: float | None = None
    ) -> ArrayLike:
        inner, outer = splits(inner_split, outer_split)
        described = UnlabelledTask(task, val_timestamp=inner.cutoff, test_timestamp=outer.cutoff)
        return self.registered().run(described, inner_split=inner, outer_split=outer, seed=seed, time_limit=time_limit)
