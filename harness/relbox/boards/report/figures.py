"""The report's figures as files, for papers and slides. Each shows every method of its board."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.patches import Patch
from matplotlib.ticker import FixedLocator, FuncFormatter, MaxNLocator, NullLocator

from relbox.boards.assembly import Leaderboard
from relbox.boards.ranking import Board
from relbox.boards.report.style import BLUE, GREY, INK, MUTED, ORANGE, canvas, colour, name_width, remark, rows_canvas
from relbox.boards.significance import critical_difference, rank_groups
from relbox.boards.tuning import method_curve
from relbox.boards.wording import count, one_line
from relbox_sdk.metrics import METRICS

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
            axes.plot([row.elo_low, row.elo_high], [at, at], "|-", color=INK, lw=1, markersize=4.5)
        if row.method in board.swept:
            axes.axhline(at - 0.5, color=MUTED, lw=0.8, ls=":")
    axes.set_xlim(left, most + 0.2 * width)
    ticks = MaxNLocator(6, steps=[1, 2, 2.5, 5, 10]).tick_values(left, most)
    axes.set_xticks([tick for tick in ticks if left <= tick <= most])
    title = f"Elo on {count(rows[0].tasks, 'task')} ({'constant-global' if board.anchor else 'mean'} = 1000)"
    axes.set_xlabel(title + ("\nDotted: those below lost every game to those above" if board.swept else ""))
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
    axes = rows_canvas(board.rows, width=1.5 + 0.33 * max(size, 6))
    axes.set_yticks(range(size), [f"{one_line(row.method)} {at + 1}" for at, row in enumerate(board.rows)])
    rates = np.where(np.eye(size, dtype=bool), np.nan, board.win_rates)
    texts = [["" if math.isnan(rate) else f"{100 * rate:.0f}" for rate in line] for line in rates]
    _heat_map(axes, rates, texts)
    axes.set_xticks(range(size), [str(at + 1) for at in range(size)])
    axes.set_xlabel("Games won against this method (%)")
    return axes


def scores(leaderboard: Leaderboard) -> Axes:
    """The per-task table, coloured by rank within a task. Of very many tasks it shows only the colours."""
    rows, tasks = leaderboard.all.rows, leaderboard.tasks
    step = math.ceil(len(tasks) / _LEGIBLE_TASKS)
    table = list(zip(*(leaderboard.scores[row.method] for row in rows), strict=True))
    texts = [[leaderboard.score_text(cell) for cell in line] for line in table if step == 1]
    names = [one_line(f"{line[0].task} ({METRICS[line[0].metric].title})") for line in table[::step]]
    column = 0.15 + 0.075 * max((len(text) for line in texts for text in line), default=4)
    axes = canvas(
        height=0.8 + 0.6 * name_width(rows) + 0.27 * len(names),
        width=0.5 + 0.08 * max(map(len, names)) + column * len(rows) + 0.6 * name_width(rows),
    )
    _heat_map(axes, leaderboard.shares_beaten(leaderboard.all), texts)
    axes.set_yticks(range(0, len(tasks), step), names)
    axes.set_xticks(
        range(len(rows)), [one_line(row.method) for row in rows], rotation=35, ha="left", rotation_mode="anchor"
    )
    axes.xaxis.tick_top()
    axes.set_xlabel("Test scores; blue is better")
    return axes


def _heat_map(axes: Axes, values: np.ndarray, texts: Sequence[Sequence[str]]) -> None:
    height, width = values.shape
    edges = np.arange(width + 1) - 0.5, np.arange(height + 1) - 0.5
    axes.pcolormesh(*edges, values, cmap=_HEAT, vmin=0, vmax=1, edgecolors="white", linewidth=1)
    axes.set_ylim(height - 0.5, -0.5)
    axes.grid(False)
    for y, line in enumerate(texts):
        for x, text in enumerate(line):
            axes.text(x, y, text, ha="center", va="center", fontsize=8, in_layout=False)


def critical_differences(board: Board) -> Axes:
    """Mean ranks, with a bar through each group that the Nemenyi test cannot tell apart."""
    rows, size = board.rows, len(board.rows)
    ranks = [row.mean_rank for row in rows]
    difference = critical_difference(size, rows[0].tasks)
    groups = rank_groups(ranks, difference)
    half, top = math.ceil(size / 2), 0.45 * len(groups) + 1
    axes = canvas(height=max(1.2 + 0.3 * (top + half), 2.4), width=3.2 + 2 * name_width(rows))
    for at, row in enumerate(rows):
        better = at < half
        y, edge = top + (at if better else size - 1 - at), 0.8 if better else size + 0.2
        axes.plot([ranks[at], ranks[at], edge], [0, y, y], color=colour(row), lw=1)
        side, gap = ("right", -4) if better else ("left", 4)
        axes.annotate(one_line(row.method), (edge, y), (gap, 0), textcoords="offset points", ha=side, va="center")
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


def tuning(leaderboard: Leaderboard) -> Axes:
    rows = leaderboard.all.rows
    axes = rows_canvas(rows)
    counts = np.array([(row.tuned_better, row.tuned_same, row.tuned_worse) for row in rows]).T
    starts = counts.cumsum(axis=0) - counts
    outcomes = [("tuned better", BLUE, "white"), ("same", "#dde1e8", INK), ("tuned worse", ORANGE, INK)]
    for (name, fill, ink), widths, left in zip(outcomes, counts, starts, strict=True):
        bars = axes.barh(range(len(rows)), widths, 0.68, left=left, color=fill, label=name)
        axes.bar_label(bars, [str(width or "") for width in widths], label_type="center", color=ink, fontsize=9)
    for at in np.flatnonzero(counts.sum(axis=0) == 0).tolist():
        remark(axes, at, "no tuning recorded")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="Tasks", xlim=(0, len(leaderboard.tasks)))
    axes.figure.legend(loc="outside upper right", ncols=3)
    return axes


def tuning_curves(leaderboard: Leaderboard) -> Axes:
    """Each method's curve rises from the foot of its own line, all to one scale."""
    rows = leaderboard.all.rows
    axes = rows_canvas(rows)
    curves = [np.array(method_curve(leaderboard.scores[row.method])) for row in rows]
    most, trials = max(curve.max(initial=0.01) for curve in curves), max(2, *map(len, curves))
    for at, (row, curve) in enumerate(zip(rows, curves, strict=True)):
        if not len(curve):
            remark(axes, at, "no tuning recorded")
            continue
        steps, heights = np.arange(1, len(curve) + 1), at + 0.4 - 0.8 * curve / most
        axes.fill_between(steps, at + 0.4, heights, color=colour(row), alpha=0.2, lw=0)
        axes.plot(steps, heights, color=colour(row), lw=1.3)
        axes.annotate(f"{curve[-1]:.1f}%", (len(curve), at), (4, 0), textcoords="offset points", va="center")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlim=(1, trials), xlabel="Trials\nHeight: the default's validation error removed")
    return axes


def runtimes(leaderboard: Leaderboard) -> Axes:
    """The least, the quartiles, the median and the most over tasks."""
    axes = rows_canvas(leaderboard.all.rows)
    for at, row in enumerate(leaderboard.all.rows):
        if row.seconds_per_task is None:
            remark(axes, at, "no time recorded")
            continue
        seconds = [max(score.seconds or 0, _SHORTEST_SECONDS) for score in leaderboard.scores[row.method]]
        least, lower, median, upper, most = np.quantile(seconds, [0, 0.25, 0.5, 0.75, 1])
        axes.plot([least, most], [at, at], color=GREY, lw=1.2)
        axes.plot([lower, upper], [at, at], color=colour(row), lw=9, solid_capstyle="butt")
        axes.plot(median, at, "o", color="white", markeredgecolor=INK, markersize=5.5)
    _time_axis(axes, "Time for one task")
    return axes


def cost(board: Board) -> Axes:
    """The best method is on top, so up and to the left is better."""
    rows, front = board.rows, board.best_for_their_time
    axes = rows_canvas(rows)
    axes.set_yticks(range(len(rows)), [f"{one_line(row.method)}  {row.elo:.0f}" for row in rows])
    seconds = [max(row.seconds_per_task or 0, _SHORTEST_SECONDS) for row in rows]
    lines = [rows.index(row) for row in front]
    axes.step([seconds[at] for at in lines], lines, where="post", color=MUTED, lw=1, ls="--")
    for at, row in enumerate(rows):
        if row.seconds_per_task is None:
            remark(axes, at, "no time recorded")
        else:
            shape, fill = "s" if row.kind == "system" else "o", colour(row) if at in lines else "white"
            axes.plot(seconds[at], at, shape, color=colour(row), markerfacecolor=fill, markersize=8)
    axes.grid(axis="y")
    axes.set_ylabel("Method and Elo")
    _time_axis(axes, "Mean time for one task\nFilled: no method is both faster and better")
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
