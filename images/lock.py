"""Writes the locks that belong to no method folder: the SDK's and the harness image's."""

from relbox.catalog.environments import write_lock
from relbox.settings import ASSETS, Settings

for stem in (ASSETS / "methods" / "sdk" / "requirements", ASSETS / "images" / "harness"):
    write_lock([stem.with_suffix(".in")], stem.with_suffix(".lock"), Settings.from_environment())
