"""Choose the planner's constants by cross-validation: python benchmarks/tuning.py TRANSCRIPTS.

For each fold, the working set's weights are fitted to the other transcripts, and so are the
constants: the cheapest of the grid that miss at most 6% of the edits. They are then replayed on the
fold. The last line is the same choice on all transcripts, which is what solpi ships.
"""

import dataclasses
import itertools
import statistics
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from solpi import Reply
from solpi.agents import transcripts
from solpi.config.loader import load
from solpi.core.content import quoted_lines, raw_text
from solpi.history import working_set
from solpi.hosts.replay.drive import RECALL_TOKENS, replay
from solpi.hosts.replay.priced import Priced
from solpi.pipeline import planner

FOLDS, MOST_MISSES = 5, 0.06
GRID = {
    "worth": (9_000, 10_000, 11_000),
    "working_set": (10_000, 16_000),
    "patience": (1.5, 2),
    "mid_edit": (1, 2),
}
counted = set()
PRICED = [
    Priced(transcripts.read(path, counted=counted))
    for path in transcripts.find([Path(sys.argv[1])])
]


def quoting_requests(items) -> dict[int, list[int]]:
    """By an item's index, the requests whose edits quoted a line that no later item had."""
    texts, uses = list(map(raw_text, items)), {}
    replies = [(index, item) for index, item in enumerate(items) if isinstance(item, Reply)]
    for request, (end, reply) in enumerate(replies):
        for lines in map(quoted_lines, reply.calls):
            found = (next((i for i in range(end)[::-1] if s in texts[i]), None) for s in lines)
            for index in set(found):
                uses.setdefault(index, []).append(request)
    return uses


def examples(priced: Priced) -> list[tuple[float, ...]]:
    """Later uses and signs of each old item, at every fourth request with nothing folded."""
    rows = []

    def collect(session) -> None:
        history, seen = load("default").start().history, []
        for record in session.records:
            request = history.totals.requests
            if isinstance(getattr(record, "item", None), Reply) and request % 4 == 0:
                signs = history.signs_of_reuse()
                seen += [(request, index, own) for index, own in signs.items()]
            history.apply(record)
        uses = quoting_requests(history.items)
        for request, index, signs in seen:
            waits = [later - request for later in uses.get(index, ()) if later >= request]
            pages = 1 + int(history.sizes[index] / RECALL_TOKENS)  # One recall serves many edits.
            rows.append(
                (sum(0.5 ** (wait / working_set.HALF_LIFE) for wait in waits[:pages]), *signs)
            )

    replay(priced, load("lossless"), finished=collect)
    return rows


def fitted(rows) -> working_set.Signs:
    """A Poisson regression, by Newton's method, with a little shrinkage."""
    uses, signs = np.array(rows)[:, 0], np.array(rows)[:, 1:]
    weights, ridge = np.zeros(signs.shape[1]), 2e-3 * len(rows) * np.diag(signs.std(axis=0) > 0)
    for _ in range(30):
        expected = np.exp(signs @ weights)
        slope = signs.T @ (uses - expected) - ridge @ weights
        weights += np.linalg.solve((signs.T * expected) @ signs + ridge, slope)
    return working_set.Signs(*weights.round(2).tolist())


def tallies(weights, constants: dict) -> list:
    working_set.WEIGHTS, working_set.WORTH = weights, constants["worth"]
    planner.MID_EDIT, default = constants["mid_edit"], load("default")
    own = {name: constants[name] for name in ("working_set", "patience")}
    settings = replace(default.settings, planner=replace(default.settings.planner, **own))
    return [replay(priced, dataclasses.replace(default, settings=settings)) for priced in PRICED]


def figures(own: dict) -> tuple[float, float, float]:
    """The change in cost, its median, and the miss rate, from tallies by transcript."""
    return (
        sum(t.cost for t in own.values()) / sum(PLAIN[n] for n in own) - 1,
        statistics.median(t.cost / PLAIN[n] - 1 for n, t in own.items()),
        sum(t.misses for t in own.values()) / sum(t.quoting_edits for t in own.values()),
    )


def choose(training: list[int]) -> tuple[str, list]:
    weights = fitted([row for n in training for row in EXAMPLES[n]])
    grid = [dict(zip(GRID, each, strict=True)) for each in itertools.product(*GRID.values())]

    def rank(tried) -> tuple[float, float]:
        change, _, misses = figures({n: tried[1][n] for n in training})
        return max(misses, MOST_MISSES), change

    constants, own = min(((each, tallies(weights, each)) for each in grid), key=rank)
    return f"{constants}, {weights}", own


def show(label: str, own: dict, choice: str = "") -> None:
    print("{}: {:+.1%}, median {:+.1%}, misses {:.1%}".format(label, *figures(own)), choice)


PLAIN = [replay(priced, load("none")).cost for priced in PRICED]
EXAMPLES = list(map(examples, PRICED))

if __name__ == "__main__":
    everyone, held_out = range(len(PRICED)), {}
    trainings = [[n for n in everyone if n % FOLDS != fold] for fold in range(FOLDS)]
    with ProcessPoolExecutor() as pool:
        *folds, (shipped, on_all) = pool.map(choose, [*trainings, list(everyone)])
    for fold, (choice, own) in enumerate(folds):
        held_out |= (unseen := {n: own[n] for n in everyone[fold::FOLDS]})
        show(f"fold {fold + 1}", unseen, choice)
    show("held out", held_out)
    show("all", dict(enumerate(on_all)), shipped)
