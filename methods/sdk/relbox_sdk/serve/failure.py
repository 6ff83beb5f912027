"""Finding the line of a method's own code that an error came from."""

import traceback
from pathlib import Path

# A method runs from one folder, which holds its files, the SDK and the shared libraries that it uses.
CODE = Path(__file__).parents[2]


def place(error: BaseException) -> str:
    """Such as ` [model.py:12, in fit]`: the innermost line of the author's, else of a shared library, else nothing."""
    frames = [
        (Path(frame.filename).relative_to(CODE), frame)
        for frame in traceback.extract_tb(error.__traceback__)
        if Path(frame.filename).is_relative_to(CODE)
    ]
    for skipped in ("relbox_", "relbox_sdk"):
        for path, frame in reversed(frames):
            if not path.parts[0].startswith(skipped):
                return f" [{path}:{frame.lineno}, in {frame.name}]"
    return ""
