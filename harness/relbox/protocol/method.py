"""Getting a method ready: built, described, and given what it needs. Whatever it lacks is refused here."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from relbox.core import cache
from relbox.core.console import say
from relbox.core.errors import MethodError, RelboxError
from relbox.core.options import Options
from relbox.packaging.manifest import NAME_PATTERN
from relbox.packaging.weights import fetch_weights
from relbox.protocol.client import Session
from relbox.runtimes.base import Launch, Program, Runtime
from relbox.runtimes.gpus import gpu_name
from relbox_sdk import Task
from relbox_sdk.wire import PROTOCOL_VERSION
from relbox_sdk.wire import method_pb2 as pb
from relbox_sdk.wire.messages import task_type_name


@dataclass(frozen=True, kw_only=True)
class ReadyMethod:
    program: Program
    description: pb.Description
    profile: str
    launch: Launch
    device: str
    """`cpu`, or the GPU's name."""
    weight_digests: Mapping[str, str]
    secrets: Mapping[str, str] = field(repr=False)

    @property
    def name(self) -> str:
        return self.description.name

    @property
    def is_system(self) -> bool:
        return self.description.kind == pb.Description.KIND_SYSTEM

    @property
    def declared(self) -> pb.Profile:
        return self.description.profiles[self.profile]

    def supports(self, task: Task) -> bool:
        takes_type = pb.TaskType.Value(task_type_name(task.task_type)) in self.description.task_types
        return takes_type and not (task.per_event and self.description.refuses_events)

    def follows(self, task: Task) -> bool:
        """Whether it predicts what the task's metric asks for. A regressor may know only the median."""
        return len(task.kind.selectable) == 1 or task.metric in (self.description.regression_metrics or ["mae"])

    def start(self, runtime: Runtime) -> Session:
        greeting = pb.Session(profile=self.profile, device="cuda" if self.launch.gpus else "cpu", secrets=self.secrets)
        return Session(runtime, self.program, self.launch, greeting)


def ready_method(text: str, runtime: Runtime, options: Options, *, prepare_only: bool = False) -> ReadyMethod:
    """With `prepare_only` no GPU is used or asked for, but `options.gpus` still chooses the image's flavour."""
    program = runtime.resolve(text, "cuda" if options.gpus else "cpu")
    return ready_program(program, runtime, options, prepare_only=prepare_only)


def ready_program(program: Program, runtime: Runtime, options: Options, *, prepare_only: bool = False) -> ReadyMethod:
    description = describe(program, runtime, options)
    name = description.name
    if options.profile not in description.profiles:
        raise RelboxError(f"{name} has no profile `{options.profile}`, only {', '.join(sorted(description.profiles))}.")
    if description.gpu == pb.Description.GPU_REQUIRED and not options.gpus and not prepare_only:
        reason = description.gpu_reason.rstrip(".") or "it says so"
        raise RelboxError(f"{name} needs a CUDA GPU: {reason}. On a machine with one, pass `--gpus all`.")
    gpus = options.gpus if description.gpu != pb.Description.GPU_UNUSED and not prepare_only else None
    device = gpu_name(gpus, built_in=program.built_in) if gpus else "cpu"
    secrets = _secrets(program, description, options, runtime.settings.environ)
    if description.network:
        sends = f"{name} sends the censored database and its labels to {description.network.rstrip('.')}."
        if not options.allow_network:
            raise RelboxError(f"{sends} Pass `--allow-network` to agree.")
        say(sends)
    folders: dict[str, Path] = {}
    digests: dict[str, str] = {}
    for weights in description.profiles[options.profile].weights:
        folders[weights.name], found = fetch_weights(weights, options.weights.get(weights.name), runtime.settings)
        digests |= {f"{weights.name}/{path}": digest for path, digest in found.items()}
    launch = Launch(
        cpus=options.cpu_cap,
        memory_bytes=options.memory_cap,
        gpus=gpus,
        network=bool(description.network),
        weights=folders,
    )
    return ReadyMethod(
        program=program,
        description=description,
        profile=options.profile,
        launch=runtime.within_limits(launch),
        device=device,
        weight_digests=digests,
        secrets=secrets,
    )


def describe(program: Program, runtime: Runtime, options: Options) -> pb.Description:
    """The description depends on the image alone, so the image is asked once."""

    def ask(_: Path) -> bytes:
        try:
            launch = Launch(cpus=options.cpu_cap, memory_bytes=options.memory_cap)
            session = Session(runtime, program, launch, pb.Session())
        except MethodError as error:
            runtime.check_program(program)
            hint = "\nList the package in requirements.in, then run `relbox lock`." * ("ModuleNotFound" in str(error))
            raise MethodError(f"{program.title} {error}{hint}") from None
        except TimeoutError:
            raise MethodError(f"{program.title} did not describe itself in time; does its import hang?") from None
        session.close()
        return session.description.SerializeToString()

    entry = cache.entry_path(runtime.settings.cache, "descriptions", program.identity)
    description = pb.Description.FromString(cache.cached(entry, bytes, ask))
    if not 1 <= description.protocol_version <= PROTOCOL_VERSION:
        raise RelboxError(
            f"{program.title} speaks protocol version {description.protocol_version}, and this relbox speaks versions "
            f"1 to {PROTOCOL_VERSION}."
        )
    profiles = description.profiles
    for name in (description.name, *profiles, *(each.name for key in profiles for each in profiles[key].weights)):
        if len(name) > 64 or not NAME_PATTERN.fullmatch(name):
            raise RelboxError(
                f"{program.title} uses the name {name[:80]!r}; use lower-case letters, digits and dashes."
            )
    if description.kind == pb.Description.KIND_UNSPECIFIED or not description.task_types:
        raise RelboxError(f"{program.title} must say whether it is a model or a system, and which task types it takes.")
    return description


def _secrets(
    program: Program, description: pb.Description, options: Options, environ: Mapping[str, str]
) -> dict[str, str]:
    secrets = {}
    for secret in description.secrets:
        # Otherwise any image could ask for any of the user's credentials.
        allowed = program.built_in or secret.name in options.secrets
        if allowed and environ.get(secret.name):
            secrets[secret.name] = environ[secret.name]
        # An optional one that is set may name the user's own server, so it is not left out in silence.
        elif secret.required or environ.get(secret.name):
            remedy = "Set it" if allowed else f"Set it and pass `--secret {secret.name}`"
            remedy = remedy if secret.required else f"Pass `--secret {secret.name}`, or unset it"
            raise RelboxError(f"{description.name} needs the variable {secret.name}. {remedy}. {secret.advice}".strip())
    return secrets
