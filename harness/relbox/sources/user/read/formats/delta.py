"""A Delta table: a folder of Parquet files, of which its log says which ones count."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from relbox.core import files
from relbox.core.errors import RelboxError
from relbox.sources.user.read.source import TableSource, column_names, import_extra

LOG = "_delta_log"


class DeltaFolder(TableSource):
    def __init__(self, folder: Path) -> None:
        super().__init__(str(folder))
        self._folder = folder.resolve()

    def version(self) -> object:
        return [files.file_stamp(path) for path in sorted((self._folder / LOG).iterdir())]

    def batches(self) -> Iterator[pa.Table]:
        from pyarrow import fs

        deltalake = import_extra("deltalake", "delta", f"{self.name} is a Delta table")
        try:
            local = fs.SubTreeFileSystem(str(self._folder), fs.LocalFileSystem())
            dataset = deltalake.DeltaTable(self._folder).to_pyarrow_dataset(filesystem=local)
            column_names(self.name, dataset.schema.names)
            yield dataset.schema.empty_table()
            for fragment in sorted(dataset.get_fragments(), key=lambda fragment: fragment.path):
                yield from map(pa.table, fragment.to_batches(schema=dataset.schema))
        except (deltalake.exceptions.DeltaError, OSError) as error:
            cause = " ".join(str(error).split())[:300]
            raise RelboxError(f"{self.name}: the Delta table cannot be read ({cause}). Export it as Parquet.") from None
