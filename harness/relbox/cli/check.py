"""`relbox check`."""

import argparse
import dataclasses
import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import msgspec
from tabulate import tabulate

from relbox.core.declaration import duration
from relbox.core.settings import Settings
from relbox.workflows.check import check, pool

_LINES_PER_SPLIT = 12
_MEANS = {
    "binary_classification": "share of 1",
    "regression": "mean label",
    "multiclass_classification": "share of {!r}",
    "recommendation": "items in a row",
}
_KINDS = {"string": "text", "large_string": "text", "bool": "boolean", "timestamp": "time", "date32": "time"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("task", metavar="TASK", help="a task's YAML file, or database/task")
    parser.add_argument("--time-limit", type=duration, metavar="DURATION", help="for the task's query; default: none")
    parser.add_argument("--json", action="store_true", help="print one JSON object, with every anchor")


def run(args: argparse.Namespace, settings: Settings) -> int:
    summary = check(args.task, dataclasses.replace(settings, label_seconds=args.time_limit))
    print(msgspec.json.encode(summary).decode() if args.json else _text(summary))
    return 0


def _text(summary: dict[str, Any]) -> str:
    mean = _MEANS[summary["task_type"]].format(summary["commonest_class"])
    unit = "days" if summary["per_event"] else "anchors"
    tables = [
        (
            table["name"],
            table["rows"],
            table["rows_at_test_cutoff"],
            table["pkey"],
            table["time_col"],
            _features(table, summary),
        )
        for table in summary["tables"]
    ]
    links = [(f"{link['table']}.{link['column']}", link["parent"], link["null_keys"]) for link in summary["links"]]
    splits, periods = [], []
    for split in summary["rows"]:
        anchors = [anchor for anchor in summary["anchors"] if anchor["split"] == split]
        splits.append((split, len(anchors), *pool(anchors)))
        step = math.ceil(len(anchors) / _LINES_PER_SPLIT)
        for start in range(0, len(anchors), step):
            group = anchors[start : start + step]
            ends = dict.fromkeys(str(anchor["time"]).removesuffix(" 00:00:00") for anchor in (group[0], group[-1]))
            periods.append((split, " to ".join(ends), *pool(group)))
    sections = [
        _title(summary),
        summary.get("query"),
        _grid(tables, "table", "rows", "by test cut-off", "key", "time", "other columns"),
        _grid(links, "link", "parent", "null keys"),
        _grid(splits, "split", unit, "rows", mean),
        _grid(periods, "split", unit, "rows", mean),
        "\n".join(f"- {finding}" for finding in summary["findings"]),
        "The task passes its checks.",
    ]
    return "\n\n".join(filter(None, sections))


def _title(summary: dict[str, Any]) -> str:
    facts = [f"{summary['history']} history", f"ranked by {summary['metric']}"]
    if summary["per_event"]:
        facts.insert(0, "each row at its own time")
    if summary["classes"]:
        facts.insert(0, f"{len(summary['classes']):,} classes")
    if summary["item_table"]:
        facts.insert(0, f"top {summary['k']} of {summary['item_table']}")
    question = f"{summary['task_type']} of {summary['target_col']} for {summary['entity_table']}"
    return f"{summary['task']}: {question} ({', '.join(facts)})"


def _features(table: dict[str, Any], summary: dict[str, Any]) -> str:
    keys = {
        table["pkey"],
        table["time_col"],
        *(link["column"] for link in summary["links"] if link["table"] == table["name"]),
    }
    kinds = Counter(
        _KINDS.get(kind.partition("[")[0], "number") for column, kind in table["columns"].items() if column not in keys
    )
    kinds["withheld"] = len(table["withheld"])
    return ", ".join(f"{count} {kind}" for kind, count in kinds.items() if count)


def _grid(rows: Sequence[tuple[Any, ...]], *headers: str) -> str:
    if not rows:
        return ""
    texts = [index for index, cell in enumerate(rows[0]) if not isinstance(cell, int | float)]
    # Four decimals would show very small labels as 0.
    formats = ".4g" if any(isinstance(cell, float) and 0 < abs(cell) < 1e-3 for row in rows for cell in row) else ".4f"
    return tabulate(rows, headers, intfmt=",", floatfmt=formats, disable_numparse=texts)
