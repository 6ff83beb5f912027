"""RelArena's search spaces as relbox declarations that give the same configurations."""

import ConfigSpace
from relarena_core.search_space import SearchSpace, SearchSpaceProvider

from relbox_sdk import Choice, Constant, Float, Grid, Int, Sampled

_ADVICE = "so relbox cannot translate it. Set `search_space` on the bridging class."


def translate(space: SearchSpaceProvider) -> Sampled | Grid:
    if not isinstance(space, SearchSpace):
        raise TypeError(f"The registered search space is a function of the task's size, {_ADVICE}")
    default = space.default_overrides
    if space.space is None:
        return Grid([default, *(config for config in space.fixed_grid or () if config != default)])
    if space.space.conditions or space.space.forbidden_clauses:
        raise TypeError(f"The registered search space has conditions or forbidden values, {_ADVICE}")
    return Sampled({name: _parameter(parameter) for name, parameter in space.space.items()}, default)


def _parameter(parameter: ConfigSpace.hyperparameters.Hyperparameter) -> Float | Int | Choice | Constant:
    match parameter:
        case ConfigSpace.UniformFloatHyperparameter():
            return Float(float(parameter.lower), float(parameter.upper), parameter.log)
        case ConfigSpace.UniformIntegerHyperparameter():
            return Int(int(parameter.lower), int(parameter.upper), parameter.log)
        case ConfigSpace.CategoricalHyperparameter(weights=None):
            return Choice(list(parameter.choices))
        case ConfigSpace.Constant():
            return Constant(parameter.value)
    raise TypeError(f"The parameter `{parameter.name}` is not drawn uniformly from a range or a set, {_ADVICE}")
