"""A run and its image in one file, for a machine that reaches no registry."""

import contextlib
import json
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path

from relbox.core import archive
from relbox.core.errors import RelboxError
from relbox.core.files import check_writable
from relbox.core.options import Options
from relbox.core.scratch import scratch_folder
from relbox.core.settings import Settings
from relbox.records.folder import CHECKSUM_FILE, StoredRun, read_run, write_checksum
from relbox.records.store import find_run
from relbox.runtimes.base import Runtime
from relbox.runtimes.docker import DockerRuntime, engine_errors
from relbox.workflows.replay.inputs import recorded_image

_IMAGE_FILE = "image.tar"
_NAME_LISTS = ("manifest.json", "index.json")


def export_run(results: Path, run_id: str, target: Path, settings: Settings) -> None:
    stored = find_run(results, run_id)
    record = stored.record
    check_writable(target)
    if record.image is None:
        raise RelboxError(f"Run {record.run_id} ran locally and has no image; run it with `--runtime docker`.")
    with (
        contextlib.closing(DockerRuntime(settings)) as runtime,
        tempfile.NamedTemporaryFile(dir=scratch_folder(settings)) as file,
    ):
        image = recorded_image(record.image, f"run {record.run_id}", runtime, Options()).target
        with engine_errors():
            file.writelines(runtime.api.get_image(image))
        file.flush()
        archive.pack(target, {path.name: path for path in stored.files} | {_IMAGE_FILE: Path(file.name)})


@contextlib.contextmanager
def open_export(file: Path, settings: Settings) -> Iterator[StoredRun]:
    with archive.unpacked(file, "a file of `relbox export`", settings) as folder:
        if not (folder / CHECKSUM_FILE).exists():  # Release 0.1.0 exported none; the archive's own checksums held.
            write_checksum(folder)
        yield read_run(folder)


def load_image(folder: Path, runtime: Runtime) -> None:
    """Give the engine the image of an unpacked file."""
    assert isinstance(runtime, DockerRuntime)
    try:
        with tarfile.open(folder / _IMAGE_FILE) as image:
            lists = [image.extractfile(member) for member in image if Path(member.name).name in _NAME_LISTS]
            # Written out again, so that an escape in the JSON hides nothing.
            text = json.dumps([json.load(each) for each in lists if each]).lower()
            named = '"repotags": ["' in text or "image.name" in text or '"repotags"' not in text
    except (OSError, ValueError, tarfile.TarError) as error:
        raise RelboxError(f"The file holds no whole image: {error}.") from None
    # Loading a tag would move it, so a stranger's file could take the place of an image that this user built.
    if named:
        raise RelboxError("The file's image carries a tag, which `relbox export` never writes; it was not loaded.")
    with engine_errors(), (folder / _IMAGE_FILE).open("rb") as file:
        for step in runtime.api.load_image(file):
            if "error" in step:
                raise RelboxError(f"The file's image could not be loaded: {step['error']}.")
