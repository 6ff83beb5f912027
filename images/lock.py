"""Writes the locks that belong to no method folder: the SDK's and the harness image's."""

from relbox.core.settings import ASSETS, Settings
from relbox.packaging.locking import resolve

for stem in (ASSETS / "methods" / "sdk" / "requirements", ASSETS / "images" / "harness"):
    resolve([stem.with_suffix(".in")], stem.with_suffix(".lock"), Settings.from_environment())
