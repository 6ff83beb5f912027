"""What a user sees on standard error while work goes on."""

import re
import sys
import threading
from typing import Any

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_BARS: list[Any] = []


def printable(text: str) -> str:
    """Without the control characters by which a method's text could steer the terminal."""
    return _CONTROL.sub("", text)


def say(text: str) -> None:
    if _BARS:
        _BARS[0].write(printable(text), file=sys.stderr)
    else:
        sys.stderr.write(printable(text) + "\n")
        sys.stderr.flush()


class Progress:
    """One run's bar. Where standard error is no terminal it shows nothing, so that logs stay short."""

    def __init__(self, title: str, *, bars: bool) -> None:
        self.title = title
        self._lock = threading.Lock()
        self._bar: Any = None
        if bars:
            from tqdm import tqdm

            layout = "{desc} {bar:20} {n_fmt}/{total_fmt} fits [{elapsed}]{postfix}"
            self._bar = tqdm(desc=title, total=1, leave=False, bar_format=layout, miniters=0)
            _BARS.append(self._bar)

    def expect(self, fits: int) -> None:
        if self._bar is not None:
            self._bar.total = fits

    def show(self, status: str, *, finished: int = 0) -> None:
        if self._bar is not None:
            with self._lock:
                self._bar.set_postfix_str(status, refresh=False)
                self._bar.update(finished)

    def close(self) -> None:
        if self._bar is not None:
            _BARS.remove(self._bar)
            self._bar.close()
