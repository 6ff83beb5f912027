"""Reading a YAML file, with errors that name the file, the key and the nearest valid spelling."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
import yaml
from msgspec import Meta

from relbox.core.errors import RelboxError
from relbox.sources.user.spec import limits
from relbox.sources.user.spec.names import hint

Name = Annotated[str, Meta(min_length=1)]
Names = Annotated[list[Name], Meta(min_length=1)]
S = TypeVar("S", bound=msgspec.Struct)
_MOST_REPEATED = 1_000_000


class _Loader(yaml.SafeLoader):
    """Keeps scalars as written (YAML would make `no` false and the id `010` eight), and refuses a repeated key."""

    yaml_implicit_resolvers = {
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def __init__(self, stream: bytes) -> None:
        super().__init__(stream)
        self._letters = 0
        """The length of what has been read, with each alias written out."""
        self._repeated = 0
        self._lengths: dict[int, int] = {}

    def compose_node(self, parent: Any, index: Any) -> Any:
        """Aliases of aliases let a few lines stand for gigabytes."""
        start, mark, is_alias = self._letters, self.peek_event().start_mark, self.check_event(yaml.AliasEvent)
        node: Any = super().compose_node(parent, index)
        if not is_alias:
            self._letters += 1 + (len(node.value) if isinstance(node, yaml.ScalarNode) else 0)
            self._lengths[id(node)] = self._letters - start
            return node
        # An alias inside its own anchor has no length yet, and no end.
        length = self._lengths.get(id(node), _MOST_REPEATED)
        self._letters, self._repeated = self._letters + length, self._repeated + length
        if self._repeated >= _MOST_REPEATED:
            raise RelboxError(
                f"line {mark.line + 1}: its aliases (*name) repeat more than the limit of {_MOST_REPEATED:,} "
                "characters. Write the values out."
            )
        return node

    def compose_scalar_node(self, anchor: Any) -> yaml.ScalarNode:
        node = super().compose_scalar_node(anchor)
        if re.search(r"[\0\ud800-\udfff]", node.value):
            raise yaml.MarkedYAMLError(problem="an escape in it is no character", problem_mark=node.start_mark)
        return node

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"the key {key.value!r} is repeated", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return node


def doc(text: str) -> Meta:
    return Meta(description=text)


def read_mapping(path: Path) -> dict[Any, Any]:
    try:
        if path.stat().st_size > limits.MAX_YAML_BYTES:
            raise RelboxError(f"it is larger than the limit of {limits.MAX_YAML_BYTES:,} bytes. Expected a YAML file.")
        document = yaml.load(path.read_bytes(), _Loader)
    except RelboxError as error:
        raise RelboxError(f"{path}: {error}") from None
    except OSError as error:
        raise RelboxError(f"{path}: {error.strerror}. Expected a YAML file.") from None
    except yaml.reader.ReaderError as error:
        raise RelboxError(f"{path}: byte {error.position} is not YAML text. Save the file as UTF-8.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise RelboxError(
            f"{path}: line {line} is not valid YAML: {error.problem}. "
            "Indent with spaces, and quote values that hold `: ` or start with a symbol."
        ) from None
    except (RecursionError, ValueError, LookupError) as error:
        raise RelboxError(f"{path}: this is not plain YAML ({error}). Remove tags and deep nesting.") from None
    if not isinstance(document, dict) or not document:
        raise RelboxError(f"{path}: expected lines of `key: value`, found {'no keys' if document else 'nothing'}.")
    return document


def check_choices(where: str, given: Iterable[object], valid: Iterable[str]) -> None:
    choices = list(valid)
    for value in given:
        if value not in choices:
            raise RelboxError(f"{where}: {value!r} is unknown. {hint(value, choices)}")


def convert(document: object, kind: type[S], prefix: str) -> S:
    if isinstance(document, dict):
        check_choices(f"{prefix.rstrip('.: ')}", document, kind.__struct_fields__)
    try:
        return msgspec.convert(document, kind, strict=False)
    except msgspec.ValidationError as error:
        problem, _, location = str(error).partition(" - at ")
        key = re.sub(r"^.*`\$\.?|`$", "", location)
        for word, plain in {"`object`": "a mapping", "`array`": "a list", "`str`": "text", "`null`": "nothing"}.items():
            problem = problem.replace(word, plain)
        problem = problem.replace("Object missing required field", "add the required key")
        raise RelboxError(f"{(prefix + key).rstrip('.: ')}: {problem[0].lower()}{problem[1:]}.") from None
