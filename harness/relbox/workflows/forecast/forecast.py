"""Making a forecast and its files: with a method that is fitted now, or with a saved predictor."""

import dataclasses
import tempfile
from pathlib import Path

from relbox.core.scratch import scratch_folder
from relbox.core.settings import Settings
from relbox.workflows.bench.job import check_seeds
from relbox.workflows.forecast.fitting import fit_forecast
from relbox.workflows.forecast.opened import open_predictor
from relbox.workflows.forecast.outputs import check_targets, deliver, inputs_of, write_table
from relbox.workflows.forecast.question import read_question
from relbox.workflows.forecast.request import Request
from relbox.workflows.forecast.result import Result


def forecast(request: Request, settings: Settings) -> Result:
    """No file is written unless all of them could be made."""
    check_seeds([request.seed])
    settings = dataclasses.replace(settings, label_seconds=request.options.time_limit)
    question = read_question(request.source, request.ask, settings)
    check_targets(request, question)
    with tempfile.TemporaryDirectory(dir=scratch_folder(settings)) as folder:
        targets = filter(None, (request.out, request.save, request.report))
        made = {target: Path(folder, f"{number}{target.suffix}") for number, target in enumerate(targets)}
        if request.predictor:
            with open_predictor(request, question, request.predictor, settings) as opened:
                result = opened.result()
        else:
            state = Path(tempfile.mkdtemp(dir=folder))
            result = fit_forecast(request, question, state, request.save and made[request.save], settings)
        if request.out:
            write_table(result.table, made[request.out])
        if request.report:
            from relbox.workflows.forecast.report.page import page  # Imported on use, with its template engine.

            made[request.report].write_text(page(result), encoding="utf-8")
        deliver(made, inputs_of(request, question))
    return result
