"""Reading one file as a table."""

import pytest

from relbox.core.errors import RelboxError
from relbox.sources.user.read.columns import read_table
from relbox.sources.user.read.formats.files import Files
from relbox.sources.user.spec.database import TableSpec
from relbox.sources.user.sql.engine import name, open_engine


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    """From a file's content and a table's options to its columns, or to the message that refuses it."""
    folder = tmp_path_factory.mktemp("tables")

    def read(content, file="t.csv", **options):
        (folder / file).write_bytes(content if isinstance(content, bytes) else content.encode())
        try:
            spec = TableSpec(**options)
            table = read_table(engine, "t", spec, Files("t", spec, [folder / file], folder, "db.yaml: t"), "db.yaml: t")
        except RelboxError as error:
            return str(error)
        return engine.arrow(f"SELECT {', '.join(map(name, table.types))} FROM {table.view}").to_pydict()

    with open_engine(folder) as engine:
        yield read


@pytest.fixture(scope="module")
def column(read):
    def column(cells, **options):
        result = read("v|n\n" + "".join(f"{cell}|1\n" for cell in cells), **options)
        return result if isinstance(result, str) else result["v"]

    return column
