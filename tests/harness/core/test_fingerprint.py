import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from relbox.core.fingerprint import table_fingerprint

ROW = st.fixed_dictionaries(
    {
        "number": st.none() | st.integers(-3, 3),
        "text": st.none() | st.text("ab", max_size=2),
        "flag": st.none() | st.booleans(),
        "list": st.none() | st.lists(st.none() | st.text("ab", max_size=1), max_size=2),
    }
)
ROWS = st.lists(ROW, min_size=1, max_size=8)


def table(rows, text=None):
    text = text or pa.string()
    schema = pa.schema({"number": pa.int64(), "text": text, "flag": pa.bool_(), "list": pa.list_(text)})
    return pa.Table.from_pylist(rows, schema)


@given(rows=ROWS, size=st.integers(1, 4))
def test_batches_and_offset_width_do_not_matter(rows, size):
    wide = pa.Table.from_batches(table(rows, pa.large_string()).to_batches(size))
    assert table_fingerprint(wide) == table_fingerprint(table(rows))


@settings(max_examples=150)
@given(rows=ROWS, other=ROW, data=st.data())
def test_any_changed_cell_matters(rows, other, data):
    row, column = data.draw(st.integers(0, len(rows) - 1)), data.draw(st.sampled_from(sorted(other)))
    changed = [{**each, column: other[column]} if index == row else each for index, each in enumerate(rows)]
    assert (table_fingerprint(table(changed)) == table_fingerprint(table(rows))) == (changed == rows)
