"""The fixture `postgres`, for tests that import it. `.ci/postgres.sh` starts the server."""

import os
import subprocess
import urllib.parse
import uuid
from pathlib import Path

import pytest


@pytest.fixture
def postgres(unavailable, monkeypatch):
    """From SQL, as files or text, to the URL of a new database that it filled. The password is in PGPASSWORD."""
    if not (owner := os.environ.get("RELBOX_TEST_POSTGRES")):
        unavailable("RELBOX_TEST_POSTGRES names no PostgreSQL server")
    server, made = urllib.parse.urlsplit(owner), []
    monkeypatch.setenv("PGPASSWORD", server.password)

    def psql(url, *scripts):
        options = (f"--file={sql}" if isinstance(sql, Path) else f"--command={sql}" for sql in scripts)
        subprocess.run(["psql", "-Xq", "--set=ON_ERROR_STOP=1", url, *options], check=True, stdout=subprocess.DEVNULL)

    def new_database(*scripts):
        made.append(f"test_{uuid.uuid4().hex}")
        psql(owner, f"CREATE DATABASE {made[-1]}")
        psql(url := f"postgresql://{server.username}@{server.hostname}:{server.port}/{made[-1]}", "SELECT", *scripts)
        return url

    new_database.psql = psql
    yield new_database
    for database in made:
        psql(owner, f"DROP DATABASE {database} WITH (FORCE)")
