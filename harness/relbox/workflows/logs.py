"""What a method printed during a run, and how its trials failed."""

import re
from pathlib import Path

from relbox.packaging.code import IMAGE_CODE
from relbox.records.store import find_run

# A method runs from a copy of its folder: in the cache, or at this place in an image and in the sandbox.
_CODE_FOLDER = re.compile(rf"(<cache>/code/\w+/code|{IMAGE_CODE})/")


def read_logs(results: Path, run_id: str) -> dict[str, str]:
    """The text of each call, in the order of the run. Files are named by their paths in the method's folder."""
    stored = find_run(results, run_id)
    record, texts = stored.record, stored.log()
    for trial in record.trials:
        title = f"trial {trial.index}"
        if trial.error:
            texts[title] = f"{texts.get(title, '')}\nFAILED: {trial.error}".lstrip()
    if record.error:
        texts["result"] = f"FAILED: {record.error}"
    trials = [f"trial {trial.index}" for trial in record.trials]
    # Trials that ran side by side were logged as they came.
    order = dict.fromkeys(["prepare inner", *trials, *texts])
    return {title: _CODE_FOLDER.sub("", texts[title]) for title in order if texts.get(title)}
