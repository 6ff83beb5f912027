"""The HTML page. It loads nothing, and whatever came from a method or a file is escaped or set as text."""

import base64
import gzip
import hashlib
from pathlib import Path

import jinja2
import msgspec
from markupsafe import Markup

from relbox.boards import formats
from relbox.boards.assembly import Leaderboard
from relbox.boards.documents import LATEX_ESCAPES
from relbox.boards.report.views import Views

_HERE = Path(__file__).parent
_SCRIPTS = ("address.js", "tables.js", "sections.js", "dialog.js", "page.js")


def page(leaderboard: Leaderboard, drawings: dict[str, bytes]) -> str:
    """`drawings` holds SVG files by name, which the page offers for saving."""
    views = Views(leaderboard)
    data = {name: getattr(views, name) for name in ("choices", "kinds", "views", "cells", "verdicts")}
    data |= {"latex": LATEX_ESCAPES, "drawings": list(drawings)}
    # What is read only after a click is most of the page, so it is compressed.
    bulk = {"details": views.details, "drawings": {name: svg.decode() for name, svg in drawings.items()}}
    script = "\n".join((_HERE / name).read_text(encoding="utf-8") for name in _SCRIPTS)
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE), autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    return environment.get_template("page.html").render(
        text_board=formats.markdown(leaderboard).partition("\n## Notes")[0],
        data=Markup(msgspec.json.encode(data).decode().replace("<", "\\u003c")),
        bulk=_base64(gzip.compress(msgspec.json.encode(bulk), 6, mtime=0)),
        script=Markup(script),
        script_hash=_base64(hashlib.sha256(script.encode()).digest()),
    )


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
