"""The likeliest call stacks behind a trace, and how sure the model is of each."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import torch

from thinkaloud.core.episode import Episode, Origin
from thinkaloud.core.errors import UserError
from thinkaloud.core.stacks import parse_stack
from thinkaloud.methods.procedures.blueprint import fits_exactly
from thinkaloud.methods.procedures.exact import sweeps, to_chances
from thinkaloud.methods.procedures.forward_backward import backtrack, backward, forward
from thinkaloud.methods.procedures.model import ProcedureModel, Scores
from thinkaloud.methods.procedures.recipe import ProcedureRecipe
from thinkaloud.methods.procedures.traces import Traces, describe
from thinkaloud.methods.procedures.variational import draw_paths

PARTICLES = 64  # where the lattice is too large to search


def label_episodes(
    recipe: ProcedureRecipe, model: ProcedureModel, episodes: Iterable[Episode]
) -> Iterator[Episode]:
    """A step's confidence is the posterior probability of its procedures and their arguments."""
    stacks = model.machine.count_stacks()
    most_stacks = stacks if model.inference == "exact" else recipe.largest_lattice
    for episode in episodes:
        known = (
            np.zeros(len(episode), bool) if episode.stacks is None else episode.stacks.astype(bool)
        )
        if known.all():
            yield episode
            continue
        traces = model.reader.read([episode])
        infer = _search if fits_exactly(stacks, len(traces.symbols), most_stacks) else _sample
        with torch.no_grad():
            texts, confidence = infer(model, model.score(traces), traces)
        inferred = np.array(texts, object)
        origins = (
            np.full(len(episode), Origin.TEACHER) if episode.origins is None else episode.origins
        )
        earlier = episode.notes.get("confidence", 1.0)
        yield replace(
            episode,
            stacks=inferred
            if episode.stacks is None
            else np.where(known, episode.stacks, inferred),
            origins=np.where(episode.labelled, origins, Origin.INFERRED).astype(np.uint8),
            notes={
                **episode.notes,
                "confidence": np.where(known, earlier, confidence[: len(episode)]).astype(
                    np.float32
                ),
            },
        )


def _search(model: ProcedureModel, scores: Scores, traces: Traces) -> tuple[list[str], np.ndarray]:
    machine, lattice, chances = model.machine, model.lattice, to_chances(scores.table)[0]
    ((evidence, best),) = sweeps(lattice, chances, scores.rows, traces, best=True)
    moves, nodes = backtrack(lattice, evidence, best)
    posterior = backward(
        lattice, evidence, forward(lattice, evidence, False), np.zeros_like(chances)
    )
    alike = lattice.chains == lattice.chains[nodes, None]
    return machine.narrate(machine.new_call_stack(), moves), posterior.sum(1, where=alike)


def _sample(model: ProcedureModel, scores: Scores, traces: Traces) -> tuple[list[str], np.ndarray]:
    """The likeliest of some paths that the procedures themselves propose."""
    machine, logits = model.machine, scores.table[0].T[scores.rows].contiguous()
    draws = draw_paths(machine, scores, traces, logits, PARTICLES, seed=0)
    paths = draws.paths
    finished = np.flatnonzero(paths.finished[0])
    if not len(finished):
        raise UserError(f"No sampled execution fits the stacks of {describe(traces.episodes[0])}.")
    moves = paths.first_move + paths.choice
    chosen = draws.prior.cpu().numpy()[np.arange(len(moves)), paths.choice]
    best = np.bincount(paths.path, chosen, PARTICLES)[finished].argmax()
    texts = [
        machine.narrate(machine.new_call_stack(), moves[paths.path == path]) for path in finished
    ]
    chains = [[[frame[:2] for frame in parse_stack(text)] for text in each] for each in texts]
    alike = np.array([[a == b for a, b in zip(c, chains[best], strict=True)] for c in chains])
    return texts[best], draws.log_weights[0].softmax(0).cpu().numpy()[finished] @ alike
