import datetime

import numpy as np
import pyarrow as pa

from relbox_tabular.typing import Columns


def test_numbers_come_first_and_vocabularies_are_frozen():
    day = pa.array([datetime.datetime(1970, 1, 2), None], pa.timestamp("ns"))
    columns = Columns.learn(
        pa.table({"word": ["b", "a"], "day": day, "tags": [[1], []], "flag": [True, None], "n": [1, None]})
    )
    assert (columns.names, columns.categorical_positions) == (["day", "n", "word", "flag"], [2, 3])
    newer = pa.table({"word": ["b", "new"], "day": day, "flag": [True, False], "extra": [1, 2]})
    np.testing.assert_array_equal(columns.matrix(newer), [[86400e9, np.nan, 1, 0], [np.nan] * 4])
