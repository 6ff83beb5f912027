"""A forecast as a table with the user's own ids, classes and items."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from relbox.sources.user import Forecast
from relbox.sources.user.renumbering import id_texts
from relbox.workflows.forecast.correction import Correction, Predicted
from relbox_sdk import Explanation


def forecast_table(
    forecast: Forecast,
    positions: np.ndarray,
    predictions: np.ndarray,
    correction: Correction,
    explanations: Sequence[Explanation] | None = None,
) -> pa.Table:
    """The method's predictions and explanations are those of the entities at `positions`, in the same order.

    An entity gets one row, or one for each recommended item.
    """
    data, task = forecast.data, forecast.data.task
    ids = forecast.entity_ids.take(positions)
    composite = pa.types.is_struct(ids.type)
    columns = dict(zip(ids.type.names, ids.flatten(), strict=True)) if composite else {task.entity_col: ids}
    times = forecast.anchor_times[positions] + np.timedelta64(data.anchor_shift)
    columns[task.time_col] = times.astype("datetime64[us]")
    added = _predicted_columns(forecast, correction.apply(predictions))
    if explanations is not None:
        if task.num_classes:  # Calibration may have made another class the likeliest.
            added["reasons_for"] = pa.array(data.classes).take(predictions.argmax(axis=1))
        added |= _reason_columns(explanations)
    table = pa.table(columns | {f"{task.target_col}_{name}": values for name, values in added.items()})
    if forecast.item_ids is None:
        return table
    rows, places = np.nonzero(predictions >= 0)
    ranks = (predictions >= 0).cumsum(axis=1)[rows, places]
    items = forecast.item_ids.take(predictions[rows, places].astype(np.int64))
    table = table.take(rows).add_column(len(columns), f"{task.target_col}_rank", [ranks])
    return table.add_column(len(columns) + 1, f"{task.target_col}_pred", items)


def without_bytes(table: pa.Table) -> pa.Table:
    """For text output: binary ids become hex digits, as `--ids` takes them."""
    binary = (pa.binary(), pa.large_binary())
    columns = [id_texts(column) if column.type in binary else column for column in table.columns]
    return pa.table(columns, names=table.column_names)


def _predicted_columns(forecast: Forecast, predicted: Predicted) -> dict[str, Any]:
    task, classes, values = forecast.data.task, forecast.data.classes, predicted.values
    if task.item_table:
        return {}
    if task.num_classes:
        likeliest = pa.array(classes).take(values.argmax(axis=1))
        return {"pred": likeliest} | {f"prob_{name}": values[:, code] for code, name in enumerate(classes)}
    return {"pred": values} | dict(zip(("low", "high"), predicted.interval or (), strict=False))


def _reason_columns(explanations: Sequence[Explanation]) -> dict[str, Any]:
    columns = {}
    for index in range(max((len(each.reasons) for each in explanations), default=0)):
        reasons = [each.reasons[index] if index < len(each.reasons) else None for each in explanations]
        columns[f"reason_{index + 1}"] = pa.array([reason and reason.text for reason in reasons], pa.string())
        columns[f"effect_{index + 1}"] = pa.array([reason and reason.effect for reason in reasons], pa.float64())
    return columns | {"explained": pa.array([each.covered for each in explanations], pa.float64())}
