from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from relbox.core.settings import Settings
from relbox.protocol.log import STEP_CHARACTERS, RunLog

SECRET = "QWERTYUIOPLKJ"


@given(padding=st.integers(0, 40), block=st.integers(500, 5000))
def test_a_long_log_is_cut_and_keeps_no_part_of_a_secret(padding, block):
    log = RunLog([SECRET], Settings.from_environment())
    text = "start " + f"{'.' * padding} {SECRET} " * 8000 + "end"
    for start in range(0, len(text), block):
        log.write("trial", text[start : start + block])
    kept = log.clean(log.steps["trial"])
    assert len(kept) <= STEP_CHARACTERS and kept.startswith("start") and kept.endswith("end")
    assert not set(SECRET) & set(kept)


def test_home_paths_and_terminal_codes_are_struck():
    log = RunLog([], Settings.from_environment())
    assert log.clean({"note": [f"{Path.home()}/data \x1b[2J"]}) == {"note": ["~/data [2J"]}
