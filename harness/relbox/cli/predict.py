"""`relbox predict`."""

import argparse
import json
from pathlib import Path

from relbox.cli import arguments
from relbox.core.console import printable
from relbox.core.errors import RelboxError
from relbox.core.settings import Settings
from relbox.workflows.forecast.forecast import DEFAULT_METHOD, Request, forecast, read_time


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("task", type=Path, metavar="TASK", help="a task's YAML file")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="ends in .csv or .parquet")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--method", help=f"a built-in name, a folder or an image; default: {DEFAULT_METHOD}")
    source.add_argument("--predictor", type=Path, metavar="FILE", help="use what --save wrote, without fitting")
    parser.add_argument("--save", type=Path, metavar="FILE", help="keep the fitted predictor, for newer data")
    parser.add_argument("--at", metavar="TIME", help="forecast from this time; default: the end of the data")
    who = parser.add_mutually_exclusive_group()
    who.add_argument("--ids", nargs="+", action="extend", metavar="ID", help="forecast for these entities")
    who.add_argument("--ids-file", type=Path, metavar="FILE", help="or for those in this UTF-8 file, one a line")
    parser.add_argument("--seed", type=int, default=0, metavar="N")
    parser.add_argument("--json", action="store_true", help="print the summary as one JSON object")
    arguments.add_budget(parser)
    arguments.add_machine(parser)


def run(args: argparse.Namespace, settings: Settings) -> int:
    request = Request(
        task=args.task,
        method=args.method,
        predictor=args.predictor,
        at=read_time(args.at) if args.at else None,
        ids=_read_ids(args.ids_file) if args.ids_file else args.ids,
        out=args.out,
        save=args.save,
        seed=args.seed,
        options=arguments.options_of(args),
    )
    result = forecast(request, settings)
    facts = result.facts
    if args.json:
        summary = {"method": facts.method, "metric": facts.metric, "held_out": facts.held_out, "notes": result.notes}
        print(json.dumps({**summary, "rows": len(result.table), "out": str(args.out)}))
        return 0
    better = "higher" if facts.metric == "roc_auc" else "lower"
    lines = [f"Held-out {facts.metric} ({better} is better){', when it was fitted' if args.predictor else ''}:"]
    lines += [f"  {score:.4f}  {name}" for name, score in facts.held_out.items()]
    match result.notes:
        case {"top_features": [*features]}:
            lines.append("Most useful features:")
            for feature in features[:10]:
                match feature:
                    case {"feature": words, "share": float(share)}:
                        lines.append(f"  {share:6.0%}  {words}")
    lines.append(f"Wrote {len(result.table):,} predictions to {args.out}.")
    lines += [f"Saved the predictor as {args.save}."] if args.save else []
    print(printable("\n".join(lines)))
    return 0


def _read_ids(path: Path) -> list[str]:
    try:
        return [line.strip() for line in path.read_text(encoding="utf-8-sig").splitlines() if line.strip()]
    except UnicodeDecodeError:
        raise RelboxError(f"{path} is not UTF-8 text; save it as UTF-8, with one id a line.") from None
