"""Turning a declared search space and a budget into the list of configurations, the default first."""

import json
from typing import Any

from relbox.core.errors import MethodError
from relbox_sdk.wire import method_pb2 as pb

MAX_TRIALS = 10_000


def choose_tier(profile: pb.Profile, train_rows: int) -> pb.Tier:
    for tier in profile.tiers:
        if not tier.HasField("max_train_rows") or train_rows <= tier.max_train_rows:
            return tier
    if profile.tiers:
        raise MethodError(f"has no search space for {train_rows} training rows; give the last tier the bound None")
    return pb.Tier(configs_json=["{}"])


def plan(profile: pb.Profile, *, budget: int, train_rows: int, seed: int) -> list[dict[str, Any]]:
    """A sampled space gives its default and `budget` draws; a grid its first `budget` entries, and at least one."""
    if budget > MAX_TRIALS:
        raise MethodError(f"has a budget of {budget} trials, over the limit of {MAX_TRIALS}")
    tier = choose_tier(profile, train_rows)
    try:
        listed = [dict(json.loads(text)) for text in tier.configs_json]
        if not tier.parameters:
            return [listed[0], *listed[1:budget]]
        return [listed[0], *_draw(tier, budget, seed)]
    except (ValueError, TypeError, IndexError, KeyError) as error:
        raise MethodError(f"declares an invalid search space: {error}") from None


def _draw(tier: pb.Tier, count: int, seed: int) -> list[dict[str, Any]]:
    if not count:
        return []
    # Imported on use: it takes longer than most commands.
    import ConfigSpace as cs

    space = cs.ConfigurationSpace(seed=seed)
    choices = {}
    for parameter in tier.parameters:
        name, bounds = parameter.name, parameter.range
        if parameter.HasField("constant_json"):
            choices[name] = [json.loads(parameter.constant_json)]
            space.add(cs.Constant(name, 0))
        elif parameter.HasField("choices_json"):
            # Positions are drawn, so that values of any JSON type come back as they were declared.
            choices[name] = json.loads(parameter.choices_json)
            space.add(cs.Categorical(name, list(range(len(choices[name])))))
        elif bounds.integer:
            space.add(cs.Integer(name, (int(bounds.low), int(bounds.high)), log=bounds.log))
        else:
            space.add(cs.Float(name, (bounds.low, bounds.high), log=bounds.log))
    # One call, as the published draws were made. It gives a list only for more than one.
    drawn: Any = space.sample_configuration(count) if count > 1 else [space.sample_configuration()]
    integers = {parameter.name for parameter in tier.parameters if parameter.range.integer}
    return [
        {
            name: choices[name][int(value)] if name in choices else int(value) if name in integers else float(value)
            for name, value in dict(draw).items()
        }
        for draw in drawn
    ]
