"""The conformance checks on what a method declares: its profiles, search spaces and default."""

import json
from collections.abc import Iterator
from typing import Any

from relbox.core.errors import MethodError
from relbox.protocol.plan import plan
from relbox.workflows.verify.findings import Finding, finding_of
from relbox_sdk.wire import method_pb2 as pb


def check_description(description: pb.Description) -> Iterator[Finding]:
    missing = {"quick", "paper"} - set(description.profiles)
    yield finding_of("description", f"Add a `{min(missing)}` profile to `profiles`." if missing else None)
    problems = (
        f"In the profile {name}, {problem}."
        for name, profile in sorted(description.profiles.items())
        for problem in _space_problems(profile)
    )
    yield finding_of("search space and default", next(problems, None))


def _space_problems(profile: pb.Profile) -> Iterator[str]:
    if profile.tiers and profile.tiers[-1].HasField("max_train_rows"):
        yield "large tasks have no search space; give the last tier the bound None"
    for tier in profile.tiers:
        try:
            default = plan(pb.Profile(tiers=[tier]), budget=1, train_rows=0, seed=0)[0]
        except MethodError as error:
            yield f"the method {error}"
            continue
        for parameter in tier.parameters:
            if parameter.name in default and not _allows(parameter, default[parameter.name]):
                yield (
                    f"the default has {parameter.name} = {default[parameter.name]!r}, which its space cannot draw; "
                    "widen the space or move the default"
                )


def _allows(parameter: pb.Parameter, value: Any) -> bool:
    if not parameter.HasField("range"):
        return value in json.loads(parameter.choices_json or f"[{parameter.constant_json}]")
    bounds = parameter.range
    return isinstance(value, int if bounds.integer else int | float) and bounds.low <= value <= bounds.high
