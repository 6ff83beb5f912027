"""`python -m relbox_sdk.serve.debug FOLDER WEIGHTS`: a worker's calls for one fit, made on the user's terminal."""

import bdb
import importlib
import json
import pdb
import pickle
import sys
import traceback
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from relbox_sdk.serve.failure import CODE
from relbox_sdk.serve.scratch import Scratch
from relbox_sdk.serve.worker import Worker
from relbox_sdk.wire import method_pb2 as pb

ORDER_FILE = "order"
"""A pickled tuple of the session, the splits, and the calls as pairs of a name and a request."""
ANSWER_FILE = "answer"


@dataclass
class _Connection:
    """Stands in for the server: it gives the worker its setting, and collects the predictions."""

    setting: tuple[Any, ...]
    answer: bytearray = field(default_factory=bytearray)

    def recv(self) -> tuple[Any, ...]:
        return self.setting

    def send_bytes(self, event: bytes) -> None:
        self.answer += pb.Event.FromString(event).data


def main(folder: Path, weights: dict[str, str]) -> int:
    session, splits, calls = pickle.loads((folder / ORDER_FILE).read_bytes())
    session.weights.update(weights)
    connection: Any = _Connection((session, Scratch(folder), splits, Path.cwd()))
    module, _, name = json.loads((CODE / "entry.json").read_text())["entry"].partition(":")
    try:
        worker = Worker(getattr(importlib.import_module(module), name), connection)
        for call, request in calls:
            getattr(worker, call)(request)
    except bdb.BdbQuit:
        return 1
    except Exception as error:
        print(traceback.format_exc().replace(f"{CODE}/", ""), end="", file=sys.stderr)
        if sys.stdin.isatty():
            pdb.post_mortem(error.__traceback__)
        return 1
    (folder / ANSWER_FILE).write_bytes(connection.answer)
    return 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), json.loads(sys.argv[2])))
