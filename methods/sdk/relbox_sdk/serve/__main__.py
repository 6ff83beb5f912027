"""`python -m relbox_sdk.serve CODE_FOLDER`: serves the method that the folder's `entry.json` names."""

import json
import os
import sys
import tempfile
from pathlib import Path

from relbox_sdk.serve.launcher import Launcher

entry = json.loads(Path(sys.argv[1], "entry.json").read_text())
socket_path = os.environ.get("RELBOX_SOCKET", "/run/relbox/method.sock")
folder = Path(tempfile.mkdtemp(prefix="relbox-"))
# The launcher is forked before gRPC is imported: gRPC's threads do not survive a fork.
launcher = Launcher(entry["name"], entry["entry"], [folder, Path(socket_path)])

from relbox_sdk.serve.server import serve  # noqa: E402

serve(launcher, socket_path, folder)
