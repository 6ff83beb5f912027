"""The JSON Schemas of the two YAML files, as published in the folder `schemas`."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta

from relbox.sources.user.spec.database import TableSpec
from relbox.sources.user.spec.question import QuestionSpec
from relbox.sources.user.spec.task import TaskSpec


def json_schemas() -> dict[str, dict[str, Any]]:
    database = Annotated[dict[str, TableSpec | None], Meta(min_length=1, description="From table name to table.")]
    header = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    kinds, definitions = msgspec.json.schema_components([TaskSpec, QuestionSpec])
    task = {"if": {"required": ["ask"]}, "then": kinds[1], "else": kinds[0], "$defs": definitions}
    return {"database": header | msgspec.json.schema(database), "task": header | task}
