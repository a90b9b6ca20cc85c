"""The likeliest call stacks behind a trace, and how sure the model is of each."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import torch
from scipy.special import softmax

from thinkaloud.core.episode import Episode, Origin
from thinkaloud.core.errors import UserError
from thinkaloud.core.stacks import same_calls
from thinkaloud.methods.procedures.exact import fits_exactly, sweeps, to_chances
from thinkaloud.methods.procedures.forward_backward import backtrack, backward, forward
from thinkaloud.methods.procedures.model import ProcedureModel, Scores
from thinkaloud.methods.procedures.recipe import ProcedureRecipe
from thinkaloud.methods.procedures.sampling import MOST_DOUBT, sample_paths
from thinkaloud.methods.procedures.traces import Traces, describe

PARTICLES = 64  # where the lattice is too large to search


def label_episodes(
    recipe: ProcedureRecipe, model: ProcedureModel, episodes: Iterable[Episode]
) -> Iterator[Episode]:
    """A step's confidence is the posterior probability of its procedures and their arguments."""
    stacks = model.machine.count_stacks()
    for episode in episodes:
        known = (
            np.zeros(len(episode), bool) if episode.stacks is None else episode.stacks.astype(bool)
        )
        if known.all():
            yield episode
            continue
        traces = model.reader.read([episode])
        infer = _search if fits_exactly(recipe, stacks, len(traces.symbols)) else _sample
        with torch.no_grad():
            texts, confidence = infer(model, model.score(traces), traces)
        inferred = np.array(texts, object)
        origins = (
            np.full(len(episode), Origin.TEACHER) if episode.origins is None else episode.origins
        )
        given = inferred if episode.stacks is None else episode.stacks
        sure = np.where(known, episode.notes.get("confidence", 1.0), confidence[: len(episode)])
        yield replace(
            episode,
            stacks=np.where(known, given, inferred),
            origins=np.where(episode.labelled, origins, Origin.INFERRED).astype(np.uint8),
            notes={**episode.notes, "confidence": sure.astype(np.float32)},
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
    machine, prior = model.machine, scores.table[0].T[scores.rows].contiguous().cpu().numpy()
    proposals = np.stack([prior, prior.clip(min=-MOST_DOUBT)])
    paths = sample_paths(machine, traces, prior, proposals, PARTICLES, seed=0, resample=True)
    finished = np.isfinite(paths.log_weights[0])
    if not finished.any():
        raise UserError(f"No sampled execution fits the stacks of {describe(traces.episodes[0])}.")
    executions = [paths.moves(last) for last in paths.lasts[0, finished]]
    texts = [machine.narrate(machine.new_call_stack(), moves) for moves in executions]
    weights = softmax(paths.log_weights[0, finished])
    votes: Counter[tuple[str, ...]] = Counter()
    for each, weight in zip(texts, weights, strict=True):
        votes[tuple(each)] += weight
    best = texts.index(list(votes.most_common(1)[0][0]))
    alike = np.array([list(map(same_calls, each, texts[best], strict=True)) for each in texts])
    return texts[best], weights @ alike
