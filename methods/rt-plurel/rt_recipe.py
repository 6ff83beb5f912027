"""The budgets of RT-PluRel, and the contexts that it chooses between."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

EMBEDDER = "all-MiniLM-L12-v2"
WALKS = 1000
WALK_LENGTH = 20


@dataclass(frozen=True, kw_only=True)
class CellContext:
    """How the cells that the network reads for one anchor are sampled."""

    size: int
    local_size: int
    """The most cells taken around any one label row."""
    width: int
    """The most children followed from one row."""
    prefer_latest: bool


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The defaults are the paper's."""

    sizes: Sequence[int] = (128, 256, 512, 1024)
    widths: Sequence[int] = (16, 64, 256)
    compile: bool = True
    batch_rows: int = 256
    train_batch_cells: int = 2**17
    score_batch_cells: int = 2**18
    steps: int = 50_000
    patience_steps: int = 10_000
    steps_between_checks: int = 100
    check_rows: int = 1024
    check_members: int = 4
    selection_rows: int = 4096
    selection_members: int = 4
    test_members: int = 8

    def contexts(self) -> list[CellContext]:
        """Every candidate, in the order that settles ties."""
        return [
            CellContext(size=size, local_size=local_size, width=width, prefer_latest=latest)
            for local_size, width, latest, size in itertools.product(self.sizes, self.widths, (True, False), self.sizes)
            if size >= local_size
        ]


QUICK = Recipe(
    sizes=(128, 256),
    widths=(16, 64),
    compile=False,
    batch_rows=64,
    train_batch_cells=2**14,
    score_batch_cells=2**15,
    steps=200,
    patience_steps=100,
    steps_between_checks=50,
    check_rows=512,
    check_members=1,
    selection_rows=512,
    selection_members=1,
    test_members=2,
)
