"""`relbox cache`."""

import argparse
import json

from tabulate import tabulate

from relbox.cli import arguments
from relbox.core.errors import RelboxError
from relbox.core.settings import Settings
from relbox.workflows import prune

_IDLE_SECONDS = 30 * 86400


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=["show", "prune"], default="show")
    parser.add_argument(
        "--kind",
        action="append",
        choices=prune.KINDS,
        metavar="KIND",
        help=f"one of {', '.join(prune.KINDS)}; images are pruned only when named",
    )
    parser.add_argument(
        "--older-than",
        type=arguments.duration,
        metavar="DURATION",
        help="prune what was last used before; default: 30d",
    )
    parser.add_argument("--dry-run", action="store_true", help="say what would be pruned")
    parser.add_argument("--json", action="store_true", help="print one JSON object for each kind")


def run(args: argparse.Namespace, settings: Settings) -> int:
    if args.action == "show":
        if args.older_than is not None or args.dry_run:
            raise RelboxError("`--older-than` and `--dry-run` belong to `relbox cache prune`.")
        items, verb = prune.inventory(settings, args.kind or prune.KINDS), "Holds"
    else:
        # A record can be reproduced only with its image, and a rebuilt one has another id.
        kinds = args.kind or prune.KINDS.keys() - {prune.IMAGES}
        idle_seconds = _IDLE_SECONDS if args.older_than is None else args.older_than
        find, verb = (prune.stale, "Would remove") if args.dry_run else (prune.prune, "Removed")
        items = find(settings, kinds, idle_seconds)
    sizes = {kind: [item.size_bytes for item in items if item.kind == kind] for kind in prune.KINDS}
    rows = [(kind, len(each), sum(each)) for kind, each in sizes.items() if each]
    if args.json:
        for row in rows:
            print(json.dumps(dict(zip(["kind", "entries", "size_bytes"], row, strict=True))))
        return 0
    if rows:
        shown = [(kind, count, size / 2**20, prune.KINDS[kind]) for kind, count, size in rows]
        print(tabulate(shown, ["kind", "entries", "MiB", ""], floatfmt=",.1f"), end="\n\n")
    print(f"{verb} {sum(item.size_bytes for item in items) / 2**20:,.1f} MiB. The cache is {settings.cache}.")
    return 0
