"""`relbox backtest`."""

import argparse

import msgspec

from relbox.cli import arguments
from relbox.cli.predict import add_question
from relbox.core.settings import Settings
from relbox.workflows.forecast.backtest import DEFAULT_PERIODS, BacktestRequest, backtest
from relbox.workflows.forecast.request import DEFAULT_METHOD, read_time
from relbox.workflows.forecast.summary import backtest_rows, backtest_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_question(parser)
    parser.add_argument("--method", nargs="+", action="extend", default=[], help=f"default: {DEFAULT_METHOD}")
    parser.add_argument("--periods", type=int, default=DEFAULT_PERIODS, metavar="N", help="default: %(default)s")
    parser.add_argument("--json", action="store_true", help="print one JSON line for each method and period")


def run(args: argparse.Namespace, settings: Settings) -> int:
    request = BacktestRequest(
        source=args.source,
        ask=args.ask,
        methods=args.method,
        periods=args.periods,
        at=read_time(args.at),
        seed=args.seed,
        options=arguments.options_of(args),
    )
    result = backtest(request, settings)
    lines = (
        [msgspec.json.encode(row).decode() for row in backtest_rows(result)] if args.json else [backtest_text(result)]
    )
    print("\n".join(lines))
    return 0
