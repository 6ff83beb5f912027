"""A method's output during one run: capped, and cleared of secrets, home paths and the host's name."""

import re
import socket
import sys
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from relbox.core.console import printable
from relbox.core.settings import Settings

STEP_CHARACTERS = 32_000
RUN_CHARACTERS = 1_000_000
_CUT = "\n[... cut ...]\n"


class RunLog:
    def __init__(self, secrets: Iterable[str], settings: Settings) -> None:
        self.steps: dict[str, str] = {}
        self._lock = threading.Lock()
        folders = {settings.cache: "<cache>", Path(sys.base_prefix): "<python>", Path.home(): "~"}
        self._private = [(re.escape(secret), "<secret>") for secret in secrets]
        self._private += [(re.escape(str(path)) + r"\b", name) for path, name in folders.items() if len(path.parts) > 1]
        # A shorter name, such as "db", would be struck from ordinary words.
        if len(host := socket.gethostname()) > 3 and host != "relbox":
            self._private.append((rf"\b{re.escape(host)}\b", "<host>"))

    def write(self, step: str, text: str) -> None:
        """A long step keeps its start and its end, where the traceback is."""
        with self._lock:
            if step not in self.steps and sum(map(len, self.steps.values())) > RUN_CHARACTERS:
                return
            whole = self.steps.get(step, "") + text
            if len(whole) > STEP_CHARACTERS:
                # Cleared first, so that the cut cannot leave half of a secret.
                whole = self.clean(whole)
                whole = whole[: STEP_CHARACTERS // 4] + _CUT + whole[-STEP_CHARACTERS // 2 :]
            self.steps[step] = whole

    def clean(self, value: Any) -> Any:
        """Any JSON value, with private text struck out."""
        if isinstance(value, dict):
            return {self.clean(key): self.clean(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.clean(item) for item in value]
        if isinstance(value, str):
            value = printable(value).encode(errors="replace").decode()
            for pattern, name in self._private:
                value = re.sub(pattern, name, value)
        return value
