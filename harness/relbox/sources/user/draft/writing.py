"""Writing the first draft of a database file and a sample task."""

import os
from pathlib import Path

from relbox.core import files
from relbox.core.errors import RelboxError
from relbox.core.settings import Settings
from relbox.sources.user.draft.database_text import database_text
from relbox.sources.user.draft.guesses import guess_database
from relbox.sources.user.draft.sample_task import sample_task
from relbox.sources.user.draft.tables import find_tables
from relbox.sources.user.spec.urls import PASSWORD_ADVICE, is_url, without_password
from relbox.sources.user.sql.engine import open_engine


def write_draft(source: str, folder: Path, settings: Settings) -> tuple[list[Path], list[str]]:
    """Returns the files written in `folder`, and what the user must still settle. Replaces no file."""
    database, task = folder / "db.yaml", folder / "task.yaml"
    for path in database, task:
        if path.exists():
            raise RelboxError(f"{path} exists already. Move it away, or give another folder with --out.")
    found = find_tables(source, settings)
    with open_engine(files.private_folder(settings.cache / "userdb")) as engine:
        guesses, typed = guess_database(engine, found)
        sample = sample_task(engine, guesses, typed)
    problems = [problem for guess in guesses.values() for problem in (*guess.doubts.values(), *guess.set_aside)]
    for table in found.stored_names.keys() & guesses.keys():
        guesses[table].spec.path, guesses[table].spec.table = found.name, found.stored_names[table]
    if is_url(source) and without_password(source) != source:
        problems.append(f"The URL is written without its password. {PASSWORD_ADVICE}")
    files.check_folder(folder)
    text = database_text(guesses, Path(os.path.relpath(found.folder.resolve(), folder.resolve())))
    database.write_text(text, encoding="utf-8")
    if not sample:
        return [database], [*problems, "No task was drafted: that needs a table with readable times and a link."]
    task.write_text(sample, encoding="utf-8")
    return [database, task], [*problems, *found.notes]
