"""What a reader asks first of a board, answered in words."""

from itertools import combinations

from relbox.boards.assembly import Leaderboard
from relbox.boards.ranking import Board
from relbox.boards.significance import FEWEST_TASKS, LEVEL, critical_difference, sign_test, sign_test_in_words
from relbox.boards.wording import count, duration, joined, listing

NEAR_POINTS = 100
"""A method so far behind still wins 36% of its games against the leader."""
Answer = tuple[str, str]
"""A headline, and the sentences that support it."""


def answers(leaderboard: Leaderboard, board: Board) -> dict[str, Answer]:
    if len(board.rows) == 1:
        return {"Who leads?": (board.rows[0].method, "It is the only method here, so there is nothing to compare.")}
    return {
        "Who leads?": _leader(leaderboard, board),
        "Who leads for the cost?": _for_the_cost(board),
        "Is the lead real?": _is_real(board),
    }


def _leader(leaderboard: Leaderboard, board: Board) -> Answer:
    top, leaders = board.rows[0], [row.method for row in board.rows if row.position == 1]
    if len(leaders) > 1:
        return joined(leaders), f"They share the lead, with an Elo of {top.elo:.0f}."
    by_task = zip(*(leaderboard.scores[row.method] for row in board.rows), strict=True)
    margins = [min(cell.error for cell in others) - own.error for own, *others in by_task]
    best, shared = sum(margin >= 0 for margin in margins), margins.count(0)
    text = f"It has an Elo of {top.elo:.0f}, and the best score on {best} of {count(top.tasks, 'task')}"
    text += f" (tied on {shared})." if shared else "."
    if top.kind == "system" and (models := [row.method for row in leaderboard.models.rows if row.position == 1]):
        text += f" It is a system. Among models, the lead goes to {joined(models)}."
    return top.method, text


def _for_the_cost(board: Board) -> Answer:
    front = board.best_for_their_time
    untimed = [row.method for row in board.rows if row.seconds_per_task is None]
    if not front:
        return "Not known", "No method here has a recorded time."
    top = front[-1]
    choice = next(row for row in front if (top.elo or 0) - (row.elo or 0) <= NEAR_POINTS)
    text = f"It takes {duration(choice.seconds_per_task)} a task. "
    if choice.position != top.position:
        text += f"That is the fastest within {NEAR_POINTS} Elo points of {top.method}, which takes "
        text += f"{duration(top.seconds_per_task)}."
    else:
        text += f"No faster method comes within {NEAR_POINTS} Elo points."
    if faster := front[: front.index(choice)]:
        text += f" With less time, take {faster[-1].method} ({duration(faster[-1].seconds_per_task)})."
    return choice.method, text + (f" No time is recorded for {listing(untimed, 3)}." if untimed else "")


def _is_real(board: Board) -> Answer:
    """The lead is real if the leader passes a sign test against each other method, so the worst test decides."""
    results = {at: (int(board.tasks_won[0, at]), int(board.tasks_won[at, 0])) for at in range(1, len(board.rows))}
    doubts = {at: sign_test(won, lost) if won > lost else 1 + lost - won for at, (won, lost) in results.items()}
    rival = max(doubts, key=lambda at: doubts[at])
    won, lost = results[rival]
    top = board.rows[0]
    headline = "Yes" if doubts[rival] < LEVEL else "Too few tasks to tell" if top.tasks < FEWEST_TASKS else "Not proven"
    text = f"{top.method} beats its hardest rival, {board.rows[rival].method}, on {count(won, 'task')} and loses on"
    return headline, f"{text} {lost}. {sign_test_in_words(won, lost)}"


def disagreement(board: Board) -> str:
    """Says where the Nemenyi test and the Elo intervals give different impressions, and why they can."""
    if board.rows[0].elo_low is None:
        return ""
    difference = critical_difference(len(board.rows), board.rows[0].tasks)
    pairs = list(combinations(board.rows, 2))
    disputed = [
        (above, below)
        for above, below in pairs
        if ((above.elo_low or 0) > (below.elo_high or 0)) != (below.mean_rank - above.mean_rank >= difference)
    ]
    if not disputed:
        return "The Elo intervals agree with this test on every pair."
    above, below = disputed[0]
    return (
        f"The Elo intervals give another impression for {len(disputed)} of {count(len(pairs), 'pair')}, such as "
        f"{above.method} and {below.method}. An interval describes one rating and is no test of a gap. This test "
        "guards against a false claim about any pair at all, so it usually asks for more. For one pair, use Compare."
    )
