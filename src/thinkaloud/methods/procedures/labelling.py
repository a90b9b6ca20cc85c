"""The likeliest call stacks behind a trace, and how sure the model is of each."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import torch

from thinkaloud.core.episode import Episode, Origin
from thinkaloud.core.errors import UserError
from thinkaloud.core.stacks import same_calls
from thinkaloud.methods.procedures.chunks import Chunks
from thinkaloud.methods.procedures.exact import likeliest_stacks
from thinkaloud.methods.procedures.model import ProcedureModel
from thinkaloud.methods.procedures.recipe import ProcedureRecipe
from thinkaloud.methods.procedures.sampling import MOST_DOUBT, sample_paths
from thinkaloud.methods.procedures.traces import Traces, describe

PARTICLES = 64  # where the lattice is too large to search


@torch.no_grad()
def label_episodes(
    recipe: ProcedureRecipe, model: ProcedureModel, episodes: Iterable[Episode]
) -> Iterator[Episode]:
    """A step's confidence is the posterior probability of its procedures and their arguments."""
    infer = likeliest_stacks if recipe.searches(model.machine.count_stacks()) else _vote
    for episode in episodes:
        given = np.full(len(episode), None) if episode.stacks is None else episode.stacks
        if (known := given.astype(bool)).all():
            yield episode
            continue
        texts, confidence = infer(model, model.reader.read([episode]))
        origins = Origin.TEACHER if episode.origins is None else episode.origins
        sure = np.where(known, episode.notes.get("confidence", 1.0), confidence[: len(episode)])
        yield replace(
            episode,
            stacks=np.where(known, given, np.array(texts, object)),
            origins=np.where(episode.labelled, origins, Origin.INFERRED).astype(np.uint8),
            notes={**episode.notes, "confidence": sure.astype(np.float32)},
        )


def _vote(model: ProcedureModel, traces: Traces) -> tuple[list[str], np.ndarray]:
    """The likeliest of some paths that the procedures themselves propose."""
    chunks = Chunks(model, model.networks, traces, model.networks.row_bytes)
    priors = (table[0][:, rows] for table, rows, _ in map(chunks.score, chunks.spans))
    tables = ([prior, prior, prior.clamp(min=-MOST_DOUBT)] for prior in priors)
    paths = sample_paths(model.machine, traces, tables, PARTICLES, seed=0, resample=True)
    finished = np.isfinite(log_weights := paths.log_weights[0])
    if not finished.any():
        raise UserError(f"No sampled execution fits the stacks of {describe(traces.episodes[0])}.")
    votes: Counter[tuple[str, ...]] = Counter()
    for last, log_weight in zip(paths.lasts[0, finished], log_weights[finished], strict=True):
        texts = model.machine.narrate(paths.moves(last))
        votes[tuple(texts)] += np.exp(log_weight - log_weights.max())
    best = votes.most_common(1)[0][0]
    alike = [list(map(same_calls, each, best, strict=True)) for each in votes]
    return list(best), np.average(alike, 0, list(votes.values()))
