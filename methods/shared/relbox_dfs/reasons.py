"""From each feature's effect on a prediction to the few reasons that a user reads."""

from collections.abc import Callable, Sequence

import numpy as np

from relbox_dfs.words import Wording
from relbox_sdk import Explanation, Reason

MOST_REASONS = 5
_PLAIN_PREFERENCE = 4
"""A feature that is hard to read speaks for its topic only if it pushes this many times harder than a plain one."""


def explanations(
    wordings: Callable[[int], Sequence[Wording]],
    values: np.ndarray,
    bases: np.ndarray,
    effects: np.ndarray,
    classes: np.ndarray,
) -> list[Explanation]:
    """`values` and `effects` have a column for each feature. `wordings(c)` is asked for each row of class `c`.

    The features of one topic are much alike and split its effect between them, so a reason is a whole topic. It is put
    in the words of the feature that pushes hardest in its direction.
    """
    topics, topic_of = np.unique([wording.topic for wording in wordings(0)], return_inverse=True)
    voices = np.where([wording.is_plain for wording in wordings(0)], _PLAIN_PREFERENCE, 1)
    totals, strongest = np.empty((len(effects), len(topics))), np.empty((len(effects), len(topics)), np.int64)
    for topic in range(len(topics)):
        columns = np.flatnonzero(topic_of == topic)
        totals[:, topic] = effects[:, columns].sum(axis=1)
        pushes = effects[:, columns] * np.sign(totals[:, [topic]]) * voices[columns]
        strongest[:, topic] = columns[np.argmax(pushes, axis=1)]

    explained = []
    for row, order in enumerate(np.argsort(-np.abs(totals), axis=1, kind="stable")[:, :MOST_REASONS]):
        say, whole = wordings(int(classes[row])), float(np.abs(totals[row]).sum())
        reasons = [
            Reason(feature=str(topics[topic]), text=say[column].say(float(values[row, column])), effect=float(effect))
            for topic, column, effect in zip(order, strongest[row, order], totals[row, order], strict=True)
            if effect
        ]
        covered = min(1.0, sum(abs(reason.effect) for reason in reasons) / whole) if whole else 1.0
        explained.append(Explanation(base=float(bases[row]), reasons=reasons, covered=covered))
    return explained
