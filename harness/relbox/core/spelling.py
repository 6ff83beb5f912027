"""What a user may have meant by a name that is unknown."""

import difflib
from collections.abc import Iterable


def nearest(wrong: object, valid: Iterable[str]) -> str | None:
    spellings = {name.casefold(): name for name in valid}
    return next(map(spellings.get, difflib.get_close_matches(str(wrong).casefold(), spellings, n=1)), None)


def suggestion(wrong: str, valid: Iterable[str]) -> str:
    """A sentence to append to a refusal, or nothing."""
    return f" Did you mean `{name}`?" if (name := nearest(wrong, valid)) else ""
