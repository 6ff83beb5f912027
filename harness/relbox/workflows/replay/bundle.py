"""A run and its image in one file, for a machine that reaches no registry."""

import json
import tarfile
import tempfile
from pathlib import Path

from relbox.core import archive
from relbox.core.errors import RelboxError
from relbox.core.options import Options
from relbox.core.scratch import scratch_folder
from relbox.records.record import RECORD_FILE
from relbox.records.store import read_record
from relbox.runtimes.base import Runtime
from relbox.runtimes.docker import DockerRuntime, engine_errors
from relbox.workflows.replay.inputs import recorded_image

_IMAGE_FILE = "image.tar"
_NAME_LISTS = ("manifest.json", "index.json")


def export_run(folder: Path, target: Path, runtime: DockerRuntime) -> None:
    record = read_record(folder)
    if record.image is None:
        raise RelboxError(f"Run {record.run_id} ran locally and has no image; run it with `--runtime docker`.")
    image = recorded_image(record.image, f"run {record.run_id}", runtime, Options()).location[0]
    members = {name: folder / name for name in (RECORD_FILE, "log.json", "val.parquet", "test.parquet")}
    with tempfile.NamedTemporaryFile(dir=scratch_folder(runtime.settings)) as file:
        with engine_errors():
            file.writelines(runtime.api.get_image(image))
        file.flush()
        members[_IMAGE_FILE] = Path(file.name)
        archive.pack(target, {name: path for name, path in members.items() if path.exists()})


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
