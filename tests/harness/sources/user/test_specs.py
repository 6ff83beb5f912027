"""The two YAML files and their published schemas."""

import json
from pathlib import Path

import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from relbox.core.errors import RelboxError
from relbox.sources import user
from relbox.sources.user.spec.database import TableSpec
from relbox.sources.user.spec.json_schemas import json_schemas
from relbox.sources.user.spec.task import TaskSpec, read_task

SCHEMAS = Path(user.__file__).parent / "spec" / "schemas"


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("task", "target_col", "target_column", "task.yaml: 'target_column' is unknown. Did you mean 'target_col'?"),
        ("task", "binary_classification", "binary-classification", "Did you mean 'binary_classification'?"),
        ("task", "entity_table: customers", "entity_table: customer", "entity_table: 'customer' is unknown. Did you"),
        ("task", "target_col: y", "", "add the required key `target_col`"),
        ("task", "target_col: y", "target_col: ts", "expected different names"),
        ("task", "target_col: y", "target_col: y\ntarget_col: z", "the key 'target_col' is repeated"),
        ("task", "db.yaml", "bd.yaml", "Did you mean 'db.yaml'?"),
        ("task", "30 days", "30 days\nnum_eval_timestamps: 0", "num_eval_timestamps: expected `int` >= 1"),
        ("task", "30 days", "30 days\nwaive: {after_window: why}", "Did you mean 'after-window'?"),
        ("task", "30 days", "-30 days", "timedelta: expected a length"),
        ("task", "30 days", "60 days", "at least one `timedelta` after"),
        ("task", "2023-09-01", "01/09/2023", "val_timestamp: expected a time"),
        ("task", "2023-09-01", "2023-06-01", "1 training window(s) fit"),
        ("task", "2023-10-15", "2023-12-15", "the data end at 2023-12-31. Set it to 2023-12-01 or earlier"),
        ("db", "time_col", "time_column", "db.yaml: orders: 'time_column' is unknown. Did you mean 'time_col'?"),
        ("db", "  time_col: ts", "", "no table has a `time_col`"),
        ("db", "cid: customers", "cid: customer", "orders.fkeys.cid: 'customer' is unknown. Did you mean 'customers'?"),
        ("db", "  pkey: cid", "", "customers has no primary key"),
        ("db", "pkey: cid", "pkey: [cid, city]", "columns: [...]"),
        ("db", "pkey: oid", "pkey: {a: b}", "db.yaml: orders.pkey: expected"),
        ("db", "pkey: oid", "pkey: oid\n  columns: [oid, ts]", "it lacks 'cid'"),
        ("db", "orders.csv", "order.csv", "Did you mean 'orders.csv'?"),
        ("db", "orders:", "timestamp_df:", "reserved"),
        ("db", "  pkey: oid", "\tpkey: oid", "db.yaml: line 6 is not valid YAML"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_key(shop, file, old, new, message):
    path = shop.save().with_name(f"{file}.yaml")
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    assert message in shop.refusal(lambda: user.load_task(shop.path, shop.settings))


def test_both_generations_of_task_files_and_unquoted_values_are_accepted(shop):
    text = (
        shop.save()
        .read_text()
        .replace("'2023-09-01'", "2023-09-01")
        .replace("'2023-10-15'", "2023-10-15T02:00:00+02:00")
    )
    shop.path.write_text(text + "entities: [010, no]\nat_timestamp: '2023-10-15'\nnum_eval_timestamps: 1\n")
    assert shop.labels(user.load_task(shop.path, shop.settings)) == shop.true_labels()
    assert read_task(shop.path).spec.entities == ["010", "no"]


VALUES = st.recursive(
    st.none() | st.integers() | st.text(max_size=5) | st.sampled_from(["cid", "customers", "~x", "a\0", "**", "9999"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.none() | st.sampled_from(["cid", "table"]), inner),
    max_leaves=3,
)


@given(st.sampled_from([*TaskSpec.__struct_fields__, *TableSpec.__struct_fields__]), VALUES)
def test_any_value_of_any_key_is_accepted_or_refused_by_name(new_shop, key, value):
    shop = new_shop()
    shop.save()
    path, document = (shop.path, shop.task) if key in TaskSpec.__struct_fields__ else (shop.folder / "db.yaml", shop.db)
    document.get("orders", document)[key] = value
    path.write_text(yaml.safe_dump(document, sort_keys=False))
    try:
        user.load_task(shop.path, shop.settings)
    except RelboxError as error:
        assert ".yaml" in str(error) or ".csv" in str(error)


def test_the_published_schemas_are_current_and_judge_files_as_relbox_does(shop):
    for kind, document in ("task", shop.task), ("database", shop.db):
        schema = json.loads((SCHEMAS / f"{kind}.schema.json").read_text())
        assert schema == json_schemas()[kind]
        jsonschema.validate(document, schema)
        document.get("orders", document)["misspelt"] = "x"
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(document, schema)
