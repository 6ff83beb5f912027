"""Running a checkpoint over a phase's scored rows: to choose a context, and to predict."""

import dataclasses
import itertools
import json
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from rt import RelationalTransformer
from rt.data import get_tasks
from rt.eval import build_evaluator, member_context_seed
from rt_export import DATABASE, Phase
from rt_recipe import EMBEDDER, WALK_LENGTH, WALKS, CellContext, Recipe
from scipy.special import expit


class Scorer:
    def __init__(self, checkpoint: Path, recipe: Recipe, *, device: str, workers: int) -> None:
        self.recipe = recipe
        self.device = device
        self.workers = workers
        self.network = RelationalTransformer.from_pretrained(checkpoint, device=device, compile=recipe.compile)
        self.network.to(torch.bfloat16)

    def context_errors(self, phase: Phase) -> dict[CellContext, float]:
        """The error of every candidate on a sample of the validation rows, in the candidates' order."""
        task, recipe = phase.task, self.recipe
        labels = phase.scored.arrow[task.target_col].to_numpy()
        metric, errors = task.kind.metrics[task.metric], {}
        # Candidates that differ in size alone are prefixes of one sample.
        for _, group in itertools.groupby(recipe.contexts(), lambda context: dataclasses.replace(context, size=0)):
            contexts = list(group)
            outputs = self._outputs(phase, contexts, recipe.selection_rows, recipe.selection_members, shuffle_seed=1)
            for context, predictions in zip(contexts, outputs, strict=True):
                sampled = ~np.isnan(predictions)
                errors[context] = metric.error(metric(labels[sampled], predictions[sampled]))
        return errors

    def predict(self, phase: Phase, context: CellContext) -> np.ndarray:
        (predictions,) = self._outputs(phase, [context], len(phase.scored), self.recipe.test_members, shuffle_seed=0)
        if missing := np.isnan(predictions).sum():
            raise RuntimeError(f"RT gave no prediction for {missing} of {len(predictions)} rows; the log says why.")
        return predictions

    def _outputs(
        self, phase: Phase, contexts: Sequence[CellContext], rows: int, members: int, *, shuffle_seed: int
    ) -> np.ndarray:
        """Predictions by context and row, in the caller's order, and NaN outside a sample of about `rows` rows."""
        folder = str(phase.folder)
        sizes = [context.size for context in contexts]
        batch_rows = max(1, self.recipe.score_batch_cells // max(sizes))
        batches = math.ceil(min(rows, len(phase.scored)) / batch_rows)
        tables = json.loads(Path(folder, DATABASE, "table_info.json").read_text())
        first_node = tables[f"{phase.label_table}:{phase.scored_part.title()}"]["node_idx_offset"]
        order = phase.scored_order
        raw = np.full((members, len(sizes), len(order)), np.nan)
        for member in range(members):
            evaluator = build_evaluator(
                get_tasks(folder, [(DATABASE, phase.label_table)], [phase.scored_part]),
                folder,
                embedder=EMBEDDER,
                d_text=self.network.config["model"]["d_text"],
                device=self.device,
                ctx_size_list=sizes,
                local_ctx_size=contexts[0].local_size,
                bfs_width=contexts[0].width,
                prefer_latest=contexts[0].prefer_latest,
                num_walks=WALKS,
                walk_length=WALK_LENGTH,
                tokens_per_gpu=self.recipe.score_batch_cells,
                # The evaluator rounds this down to whole batches.
                items_per_task=batches * batch_rows,
                # A single batch is sampled sooner than a worker process starts.
                num_workers=min(self.workers, batches - 1),
                prefetch_factor=2,
                context_seed=member_context_seed(0, member),
                shuffle_seed=shuffle_seed,
                mmap_populate=True,
                vector_db_path=None,
                db_cutoff=phase.cutoff_seconds,
            )
            results = evaluator.evaluate_raw([(self.network, "")], sizes, with_node_idxs=True)
            for _, size, _, outputs, _, nodes in results:
                raw[member, sizes.index(size), order[nodes - first_node]] = outputs[""]
        if phase.task.is_binary:
            return expit(raw.mean(axis=0))
        labels = phase.fitted[phase.task.target_col].to_pandas().astype(float)
        return raw.mean(axis=0) * (labels.std() if labels.nunique() > 1 else 1.0) + labels.mean()
