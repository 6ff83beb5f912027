"""The report's figures. Each is narrow enough to be read on a phone."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.patches import Patch
from matplotlib.ticker import FixedLocator, FuncFormatter, MaxNLocator, NullLocator

from relbox.boards import Leaderboard
from relbox.boards.ranking import Board, BoardRow
from relbox.boards.report.style import BLUE, GREY, INK, MUTED, ORANGE, canvas, colour, label, rows_canvas
from relbox.boards.significance import critical_difference, rank_groups
from relbox.boards.wording import count, score_text

_HEAT = LinearSegmentedColormap.from_list("heat", ["#eba569", "#fafafa", "#7fa6e6"])
_TIME_TICKS = {
    0.01: "10 ms",
    0.1: "0.1 s",
    1: "1 s",
    10: "10 s",
    60: "1 min",
    600: "10 min",
    3600: "1 h",
    36000: "10 h",
}
_SHORTEST_SECONDS = 0.01
_LEGIBLE_TASKS = 50


def elo(board: Board) -> Axes:
    rows = board.rows
    axes = rows_canvas(rows)
    least, most = board.elo_range
    width = max(most - least, 100)
    left = least - 0.1 * width
    for at, row in enumerate(rows):
        rating, hatch = row.elo or 0, "////" if row.kind == "system" else None
        axes.barh(at, rating - left, 0.68, left=left, color=colour(row), hatch=hatch, edgecolor="white", lw=0)
        axes.text(most + 0.2 * width, at, f"{rating:.0f}", ha="right", va="center", fontweight="bold", fontsize=9)
        if row.elo_low is not None and row.elo_high is not None:
            low, high = max(row.elo_low, least), min(row.elo_high, most)
            axes.plot([low, high], [at, at], color=INK, lw=1)
            axes.plot(low, at, "<" if low > row.elo_low else "|", color=INK, markersize=4.5)
            axes.plot(high, at, ">" if high < row.elo_high else "|", color=INK, markersize=4.5)
    for gap in board.unbounded_gaps:
        axes.axhline(gap - 0.5, color=MUTED, lw=0.8, ls=":")
    axes.set_xlim(left, most + 0.2 * width)
    ticks = MaxNLocator(6, steps=[1, 2, 2.5, 5, 10]).tick_values(left, most)
    axes.set_xticks([tick for tick in ticks if left <= tick <= most])
    title = f"Elo on {count(rows[0].tasks, 'task')} ({'constant-global' if board.anchor else 'mean'} = 1000)"
    axes.set_xlabel(title + ("\nDotted: a clean sweep, which no finite gap fits" if board.unbounded_gaps else ""))
    kinds = {("published " if "published" in row.marks else "") + row.kind: row for row in rows}
    if len(kinds) > 1:
        patches = [
            Patch(facecolor=colour(row), edgecolor="white", hatch="////" if row.kind == "system" else None, label=name)
            for name, row in sorted(kinds.items())
        ]
        axes.figure.legend(handles=patches, loc="outside upper right", ncols=len(patches), columnspacing=1)
    return axes


def win_rates(board: Board) -> Axes:
    size = len(board.rows)
    axes = rows_canvas(board.rows)
    axes.set_yticks(range(size), [f"{label(row.method)} {at + 1}" for at, row in enumerate(board.rows)])
    rates = np.where(np.eye(size, dtype=bool), np.nan, board.win_rates)
    texts = [["" if math.isnan(rate) else f"{100 * rate:.0f}" for rate in line] for line in rates]
    _heat_map(axes, rates, texts if size <= 16 else [], fontsize=8.5 if size <= 11 else 6.5)
    axes.set_xticks(range(size), [str(at + 1) if size <= 16 or at % 5 == 4 else "" for at in range(size)])
    axes.set_xlabel("Tasks won against this method (%)")
    return axes


def scores(leaderboard: Leaderboard) -> Axes:
    """The per-task table, coloured by rank within a task. Of very many tasks it shows only the colours."""
    rows, tasks = leaderboard.all.rows, leaderboard.tasks
    axes = canvas(height=1.6 + 0.27 * min(len(tasks), _LEGIBLE_TASKS), width=2.6 + 0.62 * len(rows))
    step = math.ceil(len(tasks) / _LEGIBLE_TASKS)
    table = list(zip(*(leaderboard.scores[row.method] for row in rows), strict=True))
    beaten = np.array([[leaderboard.share_beaten(cell) for cell in line] for line in table])
    _heat_map(axes, beaten, [[score_text(cell.score) for cell in line] for line in table if step == 1], fontsize=8)
    axes.set_yticks(range(0, len(tasks), step), [label(task, 40) for task in tasks[::step]])
    axes.set_xticks(
        range(len(rows)), [label(row.method) for row in rows], rotation=35, ha="left", rotation_mode="anchor"
    )
    axes.xaxis.tick_top()
    axes.set_xlabel("Test ROC AUC or MAE; blue is better")
    return axes


def _heat_map(axes: Axes, values: np.ndarray, texts: Sequence[Sequence[str]], *, fontsize: float) -> None:
    height, width = values.shape
    edges = np.arange(width + 1) - 0.5, np.arange(height + 1) - 0.5
    axes.pcolormesh(*edges, values, cmap=_HEAT, vmin=0, vmax=1, edgecolors="white", linewidth=1)
    axes.set_ylim(height - 0.5, -0.5)
    axes.grid(False)
    for y, line in enumerate(texts):
        for x, text in enumerate(line):
            axes.text(x, y, text, ha="center", va="center", fontsize=fontsize, in_layout=False)


def critical_differences(board: Board) -> Axes:
    """Mean ranks, with a bar through each group that the Nemenyi test cannot tell apart."""
    rows, size = board.rows, len(board.rows)
    ranks = [row.mean_rank for row in rows]
    difference = critical_difference(size, rows[0].tasks)
    groups = rank_groups(ranks, difference)
    half, top = math.ceil(size / 2), 0.45 * len(groups) + 1
    axes = canvas(height=max(1.2 + 0.3 * (top + half), 2.4))
    for at, row in enumerate(rows):
        better = at < half
        y, edge = top + (at if better else size - 1 - at), 0.8 if better else size + 0.2
        axes.plot([ranks[at], ranks[at], edge], [0, y, y], color=colour(row), lw=1)
        side, gap = ("right", -4) if better else ("left", 4)
        axes.annotate(label(row.method), (edge, y), (gap, 0), textcoords="offset points", ha=side, va="center")
    for at, (first, last) in enumerate(groups):
        axes.plot([ranks[first], ranks[last]], [0.5 + 0.45 * at] * 2, color=INK, lw=3, solid_capstyle="round")
    axes.scatter(ranks, [0] * size, c=[colour(row) for row in rows], s=22, zorder=3, clip_on=False)
    axes.set(xlim=(0.8, size + 0.2), ylim=(top + half - 0.5, 0), yticks=[])
    axes.xaxis.set_major_locator(MaxNLocator(10, integer=True))
    axes.xaxis.set(ticks_position="top", label_position="top")
    axes.tick_params(pad=6)
    axes.spines["top"].set_visible(True)
    axes.grid(False)
    axes.set_xlabel(f"Mean rank (critical difference {difference:.2f})")
    return axes


def tuning(rows: list[BoardRow]) -> Axes:
    axes = rows_canvas(rows)
    counts = np.array([(row.tuned_better, row.tuned_same, row.tuned_worse) for row in rows]).T
    starts = counts.cumsum(axis=0) - counts
    outcomes = [("tuned better", BLUE, "white"), ("same", "#dde1e8", INK), ("tuned worse", ORANGE, INK)]
    for (name, fill, ink), widths, left in zip(outcomes, counts, starts, strict=True):
        bars = axes.barh(range(len(rows)), widths, 0.68, left=left, color=fill, label=name)
        axes.bar_label(bars, [str(width or "") for width in widths], label_type="center", color=ink, fontsize=9)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set_xlabel("Tasks")
    axes.figure.legend(loc="outside upper right", ncols=3)
    return axes


def runtimes(leaderboard: Leaderboard, rows: list[BoardRow]) -> Axes:
    axes = rows_canvas(rows)
    for at, row in enumerate(rows):
        seconds = [max(score.seconds or 0, _SHORTEST_SECONDS) for score in leaderboard.scores[row.method]]
        least, lower, median, upper, most = np.quantile(seconds, [0, 0.25, 0.5, 0.75, 1])
        axes.plot([least, most], [at, at], color=GREY, lw=1.2)
        axes.plot([lower, upper], [at, at], color=colour(row), lw=9, solid_capstyle="butt")
        axes.plot(median, at, "o", color="white", markeredgecolor=INK, markersize=5.5)
    _time_axis(axes, "Time for one task")
    return axes


def cost(rows: list[BoardRow]) -> Axes:
    """Points carry numbers and the legend the names, so that labels never collide."""
    axes = canvas(height=max(3.4, 0.9 + 0.21 * len(rows)))
    points = [(max(row.seconds_per_task or 0, _SHORTEST_SECONDS), row.elo or 0) for row in rows]
    front: list[tuple[float, float]] = []
    for point in sorted(points, key=lambda point: (point[0], -point[1])):
        if not front or point[1] > front[-1][1]:
            front.append(point)
    axes.step(*zip(*front, strict=True), where="post", color=MUTED, lw=1, ls="--")
    for at, (row, point) in enumerate(zip(rows, points, strict=True)):
        shape, name = "s" if row.kind == "system" else "o", f"{at + 1} {label(row.method)}"
        fill = colour(row) if point in front else "#c9d3e6"
        axes.plot(*point, shape, color=fill, markersize=14, markeredgecolor="white", label=name, zorder=3)
        ink = "white" if point in front else INK
        axes.text(*point, str(at + 1), ha="center", va="center_baseline", color=ink, fontsize=7.5, fontweight="bold")
    axes.figure.legend(loc="outside right center", markerscale=0.55, handletextpad=0, borderpad=0, fontsize=8.5)
    axes.grid(axis="y")
    axes.margins(0.08)
    axes.set_ylabel("Elo")
    _time_axis(axes, "Mean time for one task")
    return axes


def _time_axis(axes: Axes, title: str) -> None:
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    low, high = min(low, high / 12), high * 1.2
    ticks = [tick for tick in _TIME_TICKS if low <= tick <= high]
    axes.set_xlim(low, high)
    axes.xaxis.set_major_locator(FixedLocator(ticks[::2] if len(ticks) > 5 else ticks))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(FuncFormatter(lambda seconds, _: _TIME_TICKS.get(seconds, "")))
    axes.set_xlabel(title)
