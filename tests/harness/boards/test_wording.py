"""How scores are written."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from relbox.boards.wording import score_texts


@pytest.mark.parametrize(
    "expected",
    [
        {0.5: "0.5000", 0.73031: "0.73031", 0.73034: "0.73034", 3.79212: "3.792"},
        {1e9 + 0.25: "1,000,000,000.2", 1e9 + 0.3: "1,000,000,000.3", 1e9 + 7: "1,000,000,007"},
        {1.5e-9: "1.500e-09", 2.5e-9: "2.500e-09", 0.0: "0.000"},
        {0.99996: "0.99996", 1.0: "1.0000"},
    ],
)
def test_only_scores_that_would_look_alike_get_more_digits(expected):
    assert score_texts(expected) == expected | {None: "-"}


@given(st.floats(-1e150, 1e150), st.lists(st.integers(1, 17), max_size=6))
def test_different_scores_look_different_and_stay_in_order(score, places):
    scores = sorted({score, *(score * (1 + 10.0**-place) for place in places)})
    texts = score_texts(scores)
    shown = [float(texts[each].replace(",", "")) for each in scores]
    assert shown == sorted(set(shown))
    assert shown == pytest.approx(scores, rel=5e-3)
