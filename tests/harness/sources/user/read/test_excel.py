"""Workbooks as people keep them."""

import datetime
import io

import openpyxl

Time = datetime.datetime


def workbook(merged=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        for cells in merged:
            sheet.merge_cells(cells)
    book.save(content := io.BytesIO())
    return content.getvalue()


def test_a_sheet_is_read_below_its_title_with_each_cell_as_it_is_meant(read):
    rows = [
        ["Sales 2023"],
        [],
        [None, "id", "day", "price", "zip", "wait", "paid", None, None],
        [None, 10**15, Time(2023, 7, 14, 15, 30), 1.234, "01067", datetime.timedelta(hours=25), True, None, "a note"],
        [],
        [None, "7", datetime.date(2023, 7, 15), "#N/A", 80331, None, False],
        [None, 8, "2023-07-16", 0.1 + 0.2, None, None, None],
    ]
    assert read(workbook(Sheet1=rows), "t.xlsx", pkey="id", time_col="day", derived={"wait": "epoch(wait)"}) == {
        "id": [10**15, 7, 8],
        "day": [Time(2023, 7, 14, 15, 30), Time(2023, 7, 15), Time(2023, 7, 16)],
        "price": [1.234, None, 0.3],
        "zip": ["01067", "80331", None],
        "wait": [25 * 3600, None, None],
        "paid": [True, False, None],
    }


def test_a_number_is_no_thousand_beside_text_with_decimal_commas(read):
    content = workbook(t=[["weight", "price"], [1.234, "2,5"]])
    assert read(content, "t.xlsx") == {"weight": [1.234], "price": [2.5]}


def test_a_merged_cell_counts_for_each_of_its_rows(read):
    rows = [[], [None, "Sales"], [None, "who", "n"], [None, "Ann", 1], [None, None, 2], [None, None, 3]]
    assert read(workbook(["B2:C2", "B4:B5"], t=rows), "t.xlsx") == {"who": ["Ann", "Ann", None], "n": [1, 2, 3]}


def test_the_sheet_is_chosen_by_name(read):
    content = workbook(Orders=[["a", "b"], [1, 2]], Spare=[])
    assert read(content, "t.xlsx", table="orders") == {"a": [1], "b": [2]}
    assert read(workbook(Notes=[["Read me"]], Data=[["a", "b"], [1, 2]]), "t.xlsx", pkey="a") == {"a": [1], "b": [2]}
    assert "Did you mean 'Orders'?" in read(content, "t.xlsx", table="Order")
    assert "'Spare' is empty" in read(content, "t.xlsx", table="Spare")
    assert "cannot be read as a workbook" in read(content[:999], "t.xlsx")
