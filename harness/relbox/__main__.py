"""`python -m relbox`."""

import sys

from relbox.cli import start

sys.exit(start())
