"""Turning a method's class attributes into its description on the wire."""

import json

from relbox_sdk.method import Method, Model, Profile, System
from relbox_sdk.space import Choice, Constant, Float, Grid, Int, Sampled, Space, Tiered
from relbox_sdk.wire import PROTOCOL_VERSION
from relbox_sdk.wire import method_pb2 as pb
from relbox_sdk.wire.messages import task_type_name


def describe(name: str, method: type[Method]) -> pb.Description:
    if not (isinstance(method, type) and issubclass(method, Model | System)):
        raise TypeError(f"the entry of method.toml must be a subclass of Model or System, not {method!r}")
    space = method.search_space if issubclass(method, Model) else None
    stages = {pb.STAGE_DATABASE: "prepare_database", pb.STAGE_TASK: "prepare"}
    description = pb.Description(
        protocol_version=PROTOCOL_VERSION,
        name=name,
        kind="KIND_MODEL" if issubclass(method, Model) else "KIND_SYSTEM",
        task_types=[task_type_name(kind) for kind in method.task_types],
        profiles={key: _profile(profile, space) for key, profile in method.profiles.items()},
        sees_anchor_time=method.sees_anchor_time,
        gpu=f"GPU_{method.needs.gpu.upper()}",
        gpu_reason=method.needs.gpu_reason,
        network=method.needs.network,
        secrets=[pb.Secret(**vars(secret)) for secret in method.needs.secrets],
        prepare_stages=[stage for stage, hook in stages.items() if getattr(method, hook) is not getattr(Method, hook)],
        can_save=method.predict is not System.predict,
        can_step=method.predict is not System.predict,
        refuses_events=not method.takes_events,
        can_explain=method.explain is not Method.explain,
        regression_metrics=method.regression_metrics,
    )
    if issubclass(method, Model):
        description.MergeFrom(
            pb.Description(refit=f"REFIT_{method.refit.upper()}", parallel_trials=method.parallel_trials)
        )
    return description


def _profile(profile: Profile, space: Space | None) -> pb.Profile:
    space = profile.space or space
    tiers = space.tiers if isinstance(space, Tiered) else [(None, space)] if space else []
    weights = [
        pb.Weights(**{**vars(each), "files": {path: digest or "" for path, digest in each.files.items()}})
        for each in profile.weights
    ]
    return pb.Profile(trials=profile.trials if tiers else 0, tiers=[_tier(*tier) for tier in tiers], weights=weights)


def _tier(max_rows: int | None, space: Sampled | Grid) -> pb.Tier:
    if isinstance(space, Grid):
        return pb.Tier(max_train_rows=max_rows, configs_json=[json.dumps(dict(config)) for config in space.configs])
    parameters = [_parameter(name, values) for name, values in space.parameters.items()]
    return pb.Tier(max_train_rows=max_rows, parameters=parameters, configs_json=[json.dumps(dict(space.default))])


def _parameter(name: str, values: Float | Int | Choice | Constant) -> pb.Parameter:
    if isinstance(values, Choice):
        return pb.Parameter(name=name, choices_json=json.dumps(list(values.values)))
    if isinstance(values, Constant):
        return pb.Parameter(name=name, constant_json=json.dumps(values.value))
    return pb.Parameter(name=name, range=pb.Parameter.Range(**vars(values), integer=isinstance(values, Int)))
