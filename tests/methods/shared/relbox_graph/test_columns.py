import datetime
import decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from graph_samples import SMALL, database, days, opened, table

from relbox_graph.columns import ColumnKind
from relbox_graph.text import WordAverage
from relbox_sdk import Table

ROWS = np.arange(40)


def cells(folder, values, settings=SMALL, fitted=None):
    prepared = opened(database(rows=table({"id": ROWS, "x": values})), folder, settings, fitted)
    return prepared.cells["rows"], prepared.layout


def listed(column_cells, rows):
    edges, names = column_cells.categories(np.array(rows)), column_cells.column.categories
    return [sorted(names[number] for number in edges.sources[edges.targets == row]) for row in range(len(rows))]


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (ROWS / 3, ColumnKind.NUMBER),
        (ROWS + 2**60, ColumnKind.NUMBER),
        ([np.inf, None, np.nan, 1.5] * 10, ColumnKind.NUMBER),
        ([decimal.Decimal("1.25")] * 40, ColumnKind.NUMBER),
        ([datetime.timedelta(hours=int(row)) for row in ROWS], ColumnKind.NUMBER),
        ([1, 2, None, 3] * 10, ColumnKind.CATEGORY),
        ([True, None] * 20, ColumnKind.CATEGORY),
        (["a", "b"] * 20, ColumnKind.CATEGORY),
        ([""] * 40, ColumnKind.CATEGORY),
        ([f"{row % 24:02}:30:00" for row in ROWS], ColumnKind.CATEGORY),
        ([datetime.time(3)] * 40, ColumnKind.CATEGORY),
        ([["a", "b"], None, [], ["c", None]] * 10, ColumnKind.CATEGORY),
        (days(ROWS, ROWS % 3 == 0), ColumnKind.TIME),
        ([datetime.date(1, 1, 1), datetime.date(9999, 12, 31)] * 20, ColumnKind.TIME),
        ([f"2020-01-{row % 28 + 1:02}" for row in ROWS], ColumnKind.TIME),
        ([f"red {row}x" for row in ROWS], ColumnKind.TEXT),
        ([[1.5, 2.5]] * 40, None),
        ([b"bytes"] * 40, None),
        ([{"a": 1}] * 40, None),
        (pa.nulls(40, pa.float64()), None),
    ],
)
def test_each_type_of_column_becomes_finite_features_or_is_left_out(tmp_path, values, kind):
    found, _ = cells(tmp_path, values)
    assert [each.column.kind for each in found] == ([kind] if kind else [])
    for each in found:
        if kind == ColumnKind.CATEGORY:
            assert each.categories(ROWS).target_count == 40
        else:
            assert each.dense(ROWS, np.nan).isfinite().all()


def test_keys_are_no_features_and_any_name_is_safe(tmp_path):
    pq.write_table(pa.table({"id": ROWS, "up": ROWS[::-1], "../a.b": ROWS / 3}), tmp_path / "rows.parquet")
    rows = Table([tmp_path / "rows.parquet"], pkey_col="id", fkey_col_to_pkey_table={"up": "a/b.c"})
    columns = opened(database(**{"a/b.c": rows}), tmp_path).layout.columns
    assert [column.name for column in columns["a/b.c"]] == ["../a.b"]


def test_a_missing_time_or_number_stays_missing(tmp_path):
    for values in (days(ROWS, ROWS == 1), pa.array(ROWS / 3, mask=ROWS == 1)):
        (found,), _ = cells(tmp_path, values)
        assert found.dense(np.array([0, 1]), np.nan).any(dim=1).tolist() == [True, False]


def test_numbers_far_from_zero_keep_their_differences(tmp_path):
    (near,), _ = cells(tmp_path, ROWS / 3)
    (far,), _ = cells(tmp_path, ROWS / 3 + 1e11)
    np.testing.assert_allclose(far.dense(ROWS, np.nan), near.dense(ROWS, np.nan), atol=1e-4)


def test_a_cell_may_hold_several_categories(tmp_path):
    (found,), _ = cells(tmp_path, ["b| a", None, "a|c|a", *["a", "b", "c", "b"] * 9, "c"])
    assert listed(found, [2, 1, 0, 3]) == [["a", "c"], [], ["a", "b"], ["a"]]


def test_newer_data_is_read_with_the_fitted_categories_and_statistics(tmp_path):
    _, layout = cells(tmp_path, ["b", "c"] * 20)
    assert listed(cells(tmp_path, ["a", "c", "c", "b"] * 10, fitted=layout)[0][0], [0, 1, 3]) == [[], ["c"], ["b"]]
    _, layout = cells(tmp_path, [1.5, 3.5] * 20)
    assert cells(tmp_path, ROWS + 0.5, fitted=layout)[0][0].dense(ROWS[:3], np.nan)[:, 0].tolist() == [-2, -1, 0]


def test_a_column_keeps_its_fitted_kind_when_newer_data_suggests_another(tmp_path):
    _, layout = cells(tmp_path, ["red", "blue"] * 20)
    assert listed(cells(tmp_path, ["red", *(f"{row}x" for row in ROWS[1:])], fitted=layout)[0][0], [0]) == [["red"]]
    (text,), layout = cells(tmp_path, [f"red {row}x" for row in ROWS])
    (newer,), _ = cells(tmp_path, ["red"] * 40, fitted=layout)
    assert torch.equal(newer.dense(ROWS, np.nan), text.dense(ROWS, np.nan))


def test_each_distinct_string_is_embedded_once(tmp_path, monkeypatch):
    seen, embed = [], WordAverage.__call__
    monkeypatch.setattr(WordAverage, "__call__", lambda self, texts: seen.extend(texts) or embed(self, texts))
    texts = [f"{'red' if row % 20 else 'blue'} {row % 20}x" for row in ROWS[:-1]] + [None]
    (found,), _ = cells(tmp_path, texts)
    assert sorted(seen) == sorted({text or "" for text in texts})
    plain = embed(WordAverage(tmp_path / "words"), [text or "" for text in texts])
    np.testing.assert_allclose(found.dense(ROWS, np.nan)[:, :-1], plain, atol=2e-3)


def test_text_columns_beyond_the_budget_are_left_out_and_named(tmp_path, capsys):
    texts = {"many": [f"red {row}x" for row in ROWS], "few": [f"red {row % 20}x" for row in ROWS]}
    layout = opened(database(rows=table(texts)), tmp_path, SMALL | {"text_strings": 59}).layout
    assert [column.name for column in layout.columns["rows"]] == ["few"]
    assert "rows.many" in capsys.readouterr().out
