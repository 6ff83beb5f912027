import pyarrow.parquet as pq
import pytest
import yaml

from relbox.sources.open import FOLDER

DATABASES = sorted(path.parent for path in FOLDER.glob("*/db.yaml"))


def test_ten_databases_take_at_most_20_megabytes():
    assert len(DATABASES) == 10
    assert sum(path.stat().st_size for path in FOLDER.glob("*/*.parquet")) <= 20_000_000


@pytest.mark.parametrize("folder", DATABASES, ids=lambda folder: folder.name)
def test_the_database_file_and_the_card_name_the_tables_that_ship(folder):
    tables = yaml.safe_load((folder / "db.yaml").read_text(encoding="utf-8"))
    rows = {path.stem: pq.read_metadata(path).num_rows for path in folder.glob("*.parquet")}
    assert rows.keys() == {name for name, table in tables.items() if "distinct" not in table}
    card = (folder / "README.md").read_text(encoding="utf-8")
    for name, count in rows.items():
        assert f"| `{name}` | {count:,} |" in card
    assert "Credit: " in card and (folder / "LICENSE").is_file()
