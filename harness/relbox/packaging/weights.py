"""Model weights on the host: fetched or copied once, hashed, and kept in a folder that holds nothing else."""

import re
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from relbox.core import cache, files, hub
from relbox.core.console import say
from relbox.core.errors import RelboxError
from relbox.core.settings import Settings
from relbox_sdk.wire import method_pb2 as pb

_ACCEPTED = "RELBOX_ACCEPT_LICENCES"
_SAFE_PATH = re.compile(r"\w[\w.-]*(/\w[\w.-]*)*", re.ASCII)


def fetch_weights(weights: pb.Weights, given: Path | None, settings: Settings) -> tuple[Path, dict[str, str]]:
    """The folder to mount, and the SHA-256 of each file in it. `given` is a user's folder, taken as it is."""
    # These names come from an image, and become paths here.
    for name in (weights.repository, weights.revision, *weights.files):
        if not _SAFE_PATH.fullmatch(name):
            raise RelboxError(f"The weights `{weights.name}` name {name!r}, which is not a plain relative path.")
    own = _own_files(weights, given) if given else None
    key = [weights.repository, weights.revision, dict(weights.files)]
    entry = cache.entry_path(
        settings.cache, "weights", [files.file_stamp(path) for path in own.values()] if own else key
    )

    def build(folder: Path) -> dict[str, str]:
        digests = {}
        for name, source in (own or _download(weights, settings)).items():
            target = folder / "files" / name
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)
            digests[name] = files.file_digest(target)
            if not own and weights.files[name] not in ("", digests[name]):
                source.resolve().unlink()
                raise RelboxError(
                    f"The download of {name} from {weights.repository} is corrupt: its SHA-256 is {digests[name]}, "
                    f"not {weights.files[name]}. Nothing was kept; try again."
                )
        # The container's user is not the host's.
        for path in folder.rglob("*"):
            path.chmod(0o755 if path.is_dir() else 0o444)
        return digests

    return entry / "files", cache.cached(entry, dict[str, str], build)


def _own_files(weights: pb.Weights, folder: Path) -> Mapping[str, Path]:
    found = {str(path.relative_to(folder)): path for path in sorted(folder.rglob("*")) if path.is_file()}
    found = {name: path for name, path in found.items() if not re.search(r"(^|/)\.", name)}
    if not found:
        raise RelboxError(f"{folder} holds no files; `{weights.name}` needs {', '.join(sorted(weights.files))}.")
    return {name: found[name] for name in sorted(weights.files)} if found.keys() >= set(weights.files) else found


def _require_acceptance(weights: pb.Weights, settings: Settings) -> None:
    if not weights.licence:
        return
    say(f"The weights `{weights.name}` of {weights.repository} come with these terms:\n\n  {weights.licence}\n")
    if weights.name in settings.environ.get(_ACCEPTED, "").replace(",", " ").split():
        return
    if sys.stdin.isatty():
        say("Do you accept them? [yes/no]")
        if sys.stdin.readline().strip().lower() in ("y", "yes"):
            return
    raise RelboxError(
        f"Nothing was fetched, because the terms of `{weights.name}` were not accepted. To accept them without a "
        f"prompt, add {weights.name} to the variable {_ACCEPTED}, with commas between the names."
    )


def _download(weights: pb.Weights, settings: Settings) -> Mapping[str, Path]:
    _require_acceptance(weights, settings)
    revision, found = weights.revision, {}
    try:
        for name in sorted(weights.files):
            found[name], revision = hub.fetch(weights.repository, revision, name, settings)
    except RelboxError as error:
        raise RelboxError(
            f"The weights `{weights.name}` are missing. {str(error).rstrip('.')}. {weights.advice} With a copy of "
            f"{', '.join(sorted(weights.files))} in a folder, pass `--weights {weights.name}=FOLDER`.".replace(
                "  ", " "
            )
        ) from None
    return found
