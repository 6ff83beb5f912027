"""What the figures have in common: colours, type, the canvas, and turning one into PNG and SVG."""

import io
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from relbox.boards.ranking import BoardRow
from relbox.boards.wording import one_line

INK, MUTED, GREY, BLUE, VIOLET, ORANGE = "#1a2233", "#5b6679", "#a3adbd", "#3b6fd4", "#8459cf", "#eba569"
_STYLE: dict[Any, Any] = {
    "font.family": ["DejaVu Sans", "sans-serif"],
    "font.size": 9.5,
    "text.color": INK,
    "text.parse_math": False,  # A method's name may hold dollar signs.
    "axes.labelcolor": MUTED,
    "axes.edgecolor": GREY,
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.grid.axis": "x",
    "grid.color": "#e8ebf0",
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": INK,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "svg.fonttype": "none",
    "svg.hashsalt": "relbox",
} | {f"axes.spines.{side}": False for side in ("left", "right", "top", "bottom")}


def colour(row: BoardRow) -> str:
    return GREY if "published" in row.marks else VIOLET if row.kind == "system" else BLUE


def canvas(*, height: float, width: float) -> Axes:
    return Figure(figsize=(width, height), layout="constrained").add_subplot()


def name_width(rows: list[BoardRow]) -> float:
    """The inches that the longest name takes. Names are never cut short, since variants differ anywhere."""
    return 0.08 * max(len(row.method) for row in rows)


def rows_canvas(rows: list[BoardRow], *, width: float = 4.0) -> Axes:
    """One line for each method, the first on top, so that no method can hide another. `width` leaves out the names."""
    axes = canvas(height=1.0 + 0.29 * len(rows), width=width + name_width(rows))
    axes.set_yticks(range(len(rows)), [one_line(row.method) for row in rows])
    axes.set_ylim(len(rows) - 0.5, -0.5)
    return axes


def remark(axes: Axes, line: int, text: str) -> None:
    """Says on a method's line why it has nothing to show."""
    axes.text(0.02, line, text, transform=axes.get_yaxis_transform(), va="center", color=MUTED, fontsize=8.5)


def render(draw: Callable[[], Axes]) -> dict[str, bytes]:
    """The figure's bytes by file type. They hold no date, so the same board gives the same files."""
    files = {}
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = draw().get_figure(root=True)
        assert figure
        # Laid out once, not again for each file.
        figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
        figure.set_layout_engine(None)
        for kind, metadata in (("svg", {"Date": None, "Creator": None}), ("png", {"Software": None})):
            buffer = io.BytesIO()
            figure.savefig(buffer, format=kind, dpi=160, metadata=metadata)
            files[kind] = buffer.getvalue()
    return files
