"""What the names of tables and columns say."""

import re

KEY_WORDS = {"id", "key", "code", "no", "nr", "num", "number", "uuid", "ref"}


def words(text: str) -> list[str]:
    """The singular, lower-case words of a name in any style."""
    return [_singular(word.lower()) for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+", text)]


def noun(table: str) -> str:
    """What a table's rows are: `orderline` for OrderLines."""
    return "".join(words(table)) or table


def stem(column: str) -> str:
    """What a key column names: `orderline` for order_line_id."""
    parts = words(column)
    return "".join(parts[:-1]) if parts[1:] and parts[-1] in KEY_WORDS else "".join(parts).removesuffix("id")


def plural(word: str) -> str:
    return re.sub(r"(?<![aeiou])y$", "ie", word) + ("es" if re.search(r"(s|x|ch|sh)$", word) else "s")


def _singular(word: str) -> str:
    if len(word) <= 3:
        return word
    return re.sub(r"(?<=ss|sh|ch)es$|(?<=x)es$|(?<![su])s$", "", re.sub(r"(?<=\w\w)ies$", "y", word))
