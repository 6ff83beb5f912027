"""The outside systems' folders keep working with today's SDK."""

import pytest

from relbox.cli import main
from relbox.core.settings import ASSETS


@pytest.mark.parametrize("name", ["getml", "kurversc"])
def test_it_passes_verify(name, sandbox, capsys):
    assert main(["verify", str(ASSETS / "peers" / name), "--runtime", "sandbox"]) == 0
    assert "ok     rows after the anchor" in capsys.readouterr().out
