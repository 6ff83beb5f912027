"""`python -m relbox`."""

import sys

from relbox.cli import main

sys.exit(main())
