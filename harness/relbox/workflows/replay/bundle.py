"""A run and its image in one file, for a machine that reaches no registry."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from relbox.core import archive
from relbox.core.errors import RelboxError
from relbox.core.files import check_writable
from relbox.core.scratch import scratch_folder
from relbox.core.settings import Settings
from relbox.records.folder import CHECKSUM_FILE, StoredRun, read_run, write_checksum
from relbox.records.store import find_run

IMAGE_FILE = "image.tar"


def export_run(results: Path, run_id: str, target: Path, settings: Settings) -> None:
    # Imported on use, because the Docker client is slow to import.
    from relbox.packaging.engine import engine_errors
    from relbox.runtimes.docker import DockerRuntime

    stored = find_run(results, run_id)
    record = stored.record
    check_writable(target)
    if record.status == "ok":
        stored.predictions("test")  # A damaged run is refused here, not on the reader's machine.
    if record.image is None:
        raise RelboxError(f"Run {record.run_id} ran without an image; run it with `--runtime docker`.")
    with (
        contextlib.closing(DockerRuntime(settings)) as runtime,
        tempfile.NamedTemporaryFile(dir=scratch_folder(settings)) as file,
    ):
        image = runtime.find(record.image, f"run {record.run_id}").target
        with engine_errors():
            file.writelines(runtime.api.get_image(image))
        file.flush()
        archive.pack(target, {path.name: path for path in stored.files} | {IMAGE_FILE: Path(file.name)})


@contextlib.contextmanager
def open_export(file: Path, settings: Settings) -> Iterator[StoredRun]:
    with archive.unpacked(file, "a file of `relbox export`", settings) as folder:
        if not (folder / CHECKSUM_FILE).exists():  # Format 1 was exported without it.
            write_checksum(folder)
        yield read_run(folder)
