"""`relbox predict`."""

import argparse
import json
from pathlib import Path

from relbox.cli import arguments
from relbox.core.console import printable
from relbox.core.settings import Settings
from relbox.workflows.forecast.forecast import forecast
from relbox.workflows.forecast.request import DEFAULT_METHOD, Request, read_time
from relbox.workflows.forecast.summary import forecast_facts, forecast_text


def add_question(parser: argparse.ArgumentParser) -> None:
    """The arguments that `relbox backtest` has too."""
    parser.add_argument("source", metavar="SOURCE", help="a task's YAML file or, with --ask, a database")
    parser.add_argument("--ask", metavar="QUESTION", help="such as 'PREDICT COUNT(orders.*, 0, 30, days) FOR EACH ...'")
    parser.add_argument("--at", metavar="TIME", help="use only what was known then; default: the end of the data")
    parser.add_argument("--seed", type=int, default=0, metavar="N")
    arguments.add_budget(parser)
    arguments.add_machine(parser)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_question(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="ends in .csv or .parquet")
    parser.add_argument("--explain", action="store_true", help="add each row's main reasons")
    parser.add_argument("--report", type=Path, metavar="FILE", help="also backtest, and write one HTML page")
    parser.add_argument("--raw", action="store_true", help="the method's own numbers: no calibration, no interval")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--method", help=f"a built-in name, a folder or an image; default: {DEFAULT_METHOD}")
    source.add_argument("--predictor", type=Path, metavar="FILE", help="use what --save wrote, without fitting")
    parser.add_argument("--save", type=Path, metavar="FILE", help="keep the fitted predictor, for newer data")
    who = parser.add_mutually_exclusive_group()
    who.add_argument("--ids", nargs="+", action="extend", metavar="ID", help="forecast for these entities")
    who.add_argument("--ids-file", type=Path, metavar="FILE", help="or for those in this UTF-8 file, one a line")
    parser.add_argument("--json", action="store_true", help="print the summary as one JSON object")


def run(args: argparse.Namespace, settings: Settings) -> int:
    request = Request(
        source=args.source,
        ask=args.ask,
        method=args.method,
        predictor=args.predictor,
        at=read_time(args.at),
        ids=args.ids,
        ids_file=args.ids_file,
        explain=args.explain,
        raw=args.raw,
        out=args.out,
        save=args.save,
        report=args.report,
        seed=args.seed,
        options=arguments.options_of(args),
    )
    result = forecast(request, settings)
    if args.json:
        print(json.dumps({**forecast_facts(result), "rows": len(result.table), "out": str(args.out)}))
        return 0
    lines = [forecast_text(result), f"Wrote {len(result.table):,} predictions to {args.out}."]
    lines += [f"Wrote the report to {args.report}."] if args.report else []
    lines += [f"Saved the predictor as {args.save}."] if args.save else []
    print(printable("\n".join(lines)))
    return 0
