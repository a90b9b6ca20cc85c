"""Inference against an enumeration that is written from the definition, on random small cases."""

import math
from dataclasses import replace
from functools import cache
from itertools import islice

import numpy as np
import pytest
import torch

from thinkaloud.acting.transitions import NONE, Op
from thinkaloud.core.episode import Episode
from thinkaloud.core.errors import UserError
from thinkaloud.core.spaces import Field, Kind, Spaces
from thinkaloud.core.stacks import Frame, format_stack, parse_stack, same_calls
from thinkaloud.methods.base import TaskInfo
from thinkaloud.methods.procedures import METHOD, variational
from thinkaloud.methods.procedures import model as models
from thinkaloud.methods.procedures.exact import exact_likelihood
from thinkaloud.methods.procedures.model import ProcedureModel
from thinkaloud.methods.procedures.networks import ProcedureNetworks
from thinkaloud.methods.procedures.policy import ProcedurePolicy
from thinkaloud.methods.procedures.recipe import ProcedureRecipe
from thinkaloud.methods.procedures.sampling import sample_paths
from thinkaloud.methods.procedures.variational import (
    Posterior,
    gumbel_noise,
    straight_through,
)
from thinkaloud.nets.heads import choose_head
from thinkaloud.nets.observation import choose_encoders
from thinkaloud.rollout.agent import Agent

RECIPE = ProcedureRecipe(hidden=4, context=4)
SEEDS = range(24)


def make_model(graph, spaces, episodes=()):
    columns = ({**each.observations, "action": each.actions} for each in episodes)
    spec = {
        "graph": graph,
        "heeds_counters": True,
        "encoders": choose_encoders([*spaces.observation, spaces.action], columns),
        "head": choose_head(spaces.action, episodes),
    }
    return ProcedureModel(RECIPE, spaces, spec)


def random_model(seed):
    random = np.random.default_rng(seed)
    torch.manual_seed(seed)
    graph = {}
    for name, calls in (
        ("top", ["mid", "low"][: random.integers(1, 3)]),
        ("mid", ["low"]),
        ("low", []),
    ):
        graph[name] = {
            "calls": calls,
            "actions": None if name == "low" else [[], ["0"], None][random.integers(3)],
            "arguments": ["x", "y"] if name != "top" and random.random() < 0.3 else [],
            "counter": int(random.integers(1, 3)),
            "loops": bool(random.random() < 0.2),
            "optional": bool(random.random() < 0.25),
            "recalls": bool(random.random() < 0.5),
        }
    spaces = Spaces(
        (Field("light", Kind.CATEGORY, sizes=(2,)),),
        Field("action", Kind.CATEGORY, sizes=(2,)),
        self_ending=seed % 4 > 0,
    )
    model = make_model(graph, spaces)
    with torch.no_grad():
        for weights in model.parameters():
            weights.normal_(std=0.05)
    return model, random


def executions(model, episode):
    """Every execution that shows the episode: the slots of each step's moves, and the stacks."""
    machine, lights = model.machine, episode.observations["light"]
    symbols = [*episode.actions.tolist(), *["end"] * model.spaces.self_ending]
    sizes = [len(o) * len(s) for o, s in zip(machine.operations, machine.situations, strict=True)]
    starts = np.cumsum([0, *sizes]).tolist()

    def may_do_nothing(number):
        p = machine.procedures[number]
        return p.optional or p.loops or any(may_do_nothing(machine.names.index(c)) for c in p.calls)

    def text(stack):
        return format_stack(
            Frame(
                machine.names[n], None if a == NONE else machine.procedures[n].arguments[a], c - 1
            )
            for n, a, c, _, _ in stack
        )

    def held(p, count):
        return count % p.counter if p.loops else min(count, p.counter)

    def extend(stack, step, slots, texts):
        if step == len(symbols):
            yield slots, texts
            return
        *callers, (number, argument, count, last, laps) = stack
        p, operations = machine.procedures[number], machine.operations[number]
        if laps > 1:
            return
        column = machine.situations[number].index((argument, held(p, count), last))
        for index, (op, target, passed, *_) in enumerate(operations):
            slot = starts[number] + index * len(machine.situations[number]) + column
            made = (*slots, (int(lights[step]), slot))
            remembered = [o[:2] for o in operations].index((op, target)) if p.recalls else NONE
            if op is Op.RETURN and not callers:
                if symbols[step] == "end":
                    yield made, texts
            elif op is Op.RETURN:
                if count or p.optional or p.loops:
                    yield from extend(callers, step, made, texts)
            elif op is Op.CALL:
                lapped = may_do_nothing(target) and held(p, count + 1) <= held(p, count)
                caller = (number, argument, count + 1, remembered, laps + lapped)
                callee = (target, passed, 0, NONE, int(machine.procedures[target].loops))
                yield from extend([*callers, caller, callee], step, made, texts)
            elif target == symbols[step]:
                frames = [*callers, (number, argument, count + 1, remembered, 0)]
                rested = [(*frame[:4], 0) for frame in frames]
                yield from extend(rested, step + 1, made, (*texts, text(frames)))

    return extend([(0, NONE, 0, NONE, int(machine.procedures[0].loops))], 0, (), ())


@cache
def case(seed):
    """A model, an episode that it can show in few enough ways to list, and those ways."""
    while True:
        model, random = random_model(seed)
        steps = int(random.integers(1, 4))
        lights = random.integers(2, size=steps + 1)
        episode = Episode({"light": lights}, random.integers(2, size=steps))
        found = list(islice(executions(model, episode), 1501))
        if 1 < len(found) <= 1500:
            return model, episode, found
        seed += 100


def log_probs(model, found):
    """Of each execution, as a differentiable tensor."""
    table = model(model.collate({"light": np.arange(2)}))[0][0]
    uses = np.zeros((len(found), *table.shape), np.float32)
    for row, (slots, _) in enumerate(found):
        for light, slot in slots:
            uses[row, slot, light] += 1
    return (torch.from_numpy(uses) * table.nan_to_num(neginf=-1e9)).sum((1, 2))


def with_labels(model, episode, found, random):
    """One execution's stacks on some steps, maybe without details, and the executions that fit."""
    texts, detailed = found[random.integers(len(found))][1], random.random() < 0.5

    def view(text):
        frames = parse_stack(text)
        if not detailed:
            return [frame.procedure for frame in frames]
        return [(n, a, model.machine.graph[n].advance(c)) for n, a, c in frames]

    shown = np.flatnonzero(random.random(len(texts)) < 0.6)
    stacks = np.full(len(texts), None, object)
    for step in shown:
        stacks[step] = texts[step] if detailed else " > ".join(view(texts[step]))
    fitting = [each for each in found if all(view(each[1][t]) == view(texts[t]) for t in shown)]
    return replace(episode, stacks=stacks), fitting


def labelled_case(seed, labelled):
    model, episode, found = case(seed)
    if labelled:
        episode, found = with_labels(model, episode, found, np.random.default_rng(seed))
    return model, model.reader.read([episode]), found


def gradient(value, model, **options):
    weights = list(model.networks.parameters())
    parts = torch.autograd.grad(value, weights, materialize_grads=True, **options)
    return torch.cat([part.ravel() for part in parts])


@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize("seed", SEEDS)
def test_exact_likelihood_and_gradient_match_enumeration(seed, labelled):
    model, traces, found = labelled_case(seed, labelled)
    surrogate, fit = exact_likelihood(model, model.networks, traces)
    expected = log_probs(model, found).logsumexp(0)
    assert fit[0] == pytest.approx(expected.item(), abs=1e-4)
    torch.testing.assert_close(
        gradient(surrogate, model), gradient(expected, model), atol=1e-3, rtol=1e-3
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_labels_are_the_likeliest_execution_with_its_posterior_as_confidence(seed):
    model, episode, found = case(seed)
    probs = log_probs(model, found).detach().double().softmax(0).numpy()
    (inferred,) = METHOD.label(RECIPE, TaskInfo(model.spaces), model, [episode])
    ours = [
        prob
        for prob, (_, texts) in zip(probs, found, strict=True)
        if texts == tuple(inferred.stacks)
    ]
    assert max(ours) == pytest.approx(probs.max(), rel=1e-4)
    agree = np.array(
        [list(map(same_calls, texts, inferred.stacks, strict=True)) for _, texts in found]
    )
    np.testing.assert_allclose(inferred.notes["confidence"], probs @ agree, atol=1e-4)


@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize("seed", SEEDS)
def test_sampling_estimates_the_likelihood_and_the_elbo_stays_below_it(seed, labelled, monkeypatch):
    model, traces, found = labelled_case(seed, labelled)
    exact = log_probs(model, found).logsumexp(0).item()
    torch.manual_seed(seed)
    drawn = []

    def record(*arguments):
        drawn.append(sample_paths(*arguments))
        return drawn[-1]

    monkeypatch.setattr(variational, "sample_paths", record)
    for estimator in ("reweighted", "gumbel"):
        inference = Posterior(model, replace(RECIPE, estimator=estimator, particles=4000))
        # A mask that hid a legal execution would make this fall short.
        assert inference(model, model.networks, traces)[1][0] == pytest.approx(exact, abs=0.2)
    assert drawn[-1].log_weights.mean() <= exact + 1e-4  # the last estimator's are independent


@pytest.mark.parametrize("seed", SEEDS[:8])
def test_the_reweighted_gradient_tends_to_the_exact_one(seed):
    model, traces, found = labelled_case(seed, labelled=False)
    torch.manual_seed(seed)
    inference = Posterior(model, replace(RECIPE, particles=3000))
    ours = gradient(inference(model, model.networks, traces)[0], model)
    exact = gradient(log_probs(model, found).logsumexp(0), model)
    assert (ours - exact).norm() < 0.15 * exact.norm()


def test_the_papers_gradient_is_the_elbos_for_procedures_and_short_sighted_for_the_posterior():
    """With no gradient across decisions, q isn't told what a move costs later on."""
    torch.manual_seed(0)
    light, action = (
        Field("light", Kind.CATEGORY, sizes=(2,)),
        Field("action", Kind.CATEGORY, sizes=(2,)),
    )
    leaf = {"counter": 1, "recalls": False}
    model = make_model(
        {"top": {"calls": ["a", "b"], "actions": []}, "a": leaf, "b": leaf},
        Spaces((light,), action, True),
    )
    posterior = Posterior(
        model, replace(RECIPE, estimator="gumbel", particles=20_000, temperature=0.2)
    )
    with torch.no_grad():
        for weights in (*model.networks.parameters(), *posterior.networks.parameters()):
            weights.normal_(std=0.06)
    episode = Episode({"light": np.array([0, 1, 1])}, np.array([1, 0]))
    traces = model.reader.read([episode])
    chunks = models.Chunks(model, model.networks, traces, 1)
    logits = posterior.networks(posterior._context(model, chunks, traces))[0][0]
    scores = model(model.collate({"light": np.arange(2)}))[0][0]
    paths = [slots for slots, _ in executions(model, episode)]

    def gains(made, step):
        """The ELBO from here on, and its stand-in in which a decision counts only for itself."""
        options = [
            *{path[len(made)] for path in paths if path[: len(made)] == made and path != made}
        ]
        if not options:
            return torch.zeros(2)
        log_q = logits[[slot for _, slot in options], step].log_softmax(0)
        total = 0
        for (seen, slot), own in zip(options, log_q, strict=True):
            later = gains((*made, (seen, slot)), step + (slot in model.machine.action_slots))
            weights = torch.stack([own, own.detach()]).exp()
            total = total + own.exp() * (scores[slot, seen] - own) + weights * later
        return total

    def slopes(value):
        return [gradient(value, each, retain_graph=True) for each in (model, posterior)]

    ours = slopes(posterior(model, model.networks, traces)[0])
    elbo, short_sighted = map(slopes, gains((), 0))
    assert (ours[0] - elbo[0]).norm() < 0.03 * elbo[0].norm()
    assert (ours[1] - short_sighted[1]).norm() < 0.1 * short_sighted[1].norm()
    assert (ours[1] - elbo[1]).norm() > 0.3 * elbo[1].norm()


def test_gumbel_noise_given_the_choice_is_gumbel_noise():
    torch.manual_seed(0)
    probs = torch.tensor([0.7, 0.2, 0.1])
    choice = torch.multinomial(probs, 20_000, replacement=True)[None]
    logits = probs.log()[:, None].expand(3, 20_000)
    noise = gumbel_noise(logits, choice)
    assert ((logits + noise).argmax(0) == choice[0]).all()
    np.testing.assert_allclose(noise.mean(1), np.euler_gamma, atol=0.04)
    np.testing.assert_allclose(noise.var(1), np.pi**2 / 6, atol=0.1)


def test_straight_through_follows_the_elbo_of_one_decision():
    torch.manual_seed(0)
    logits = torch.tensor([[0.5], [0.0], [-0.5]], requires_grad=True)
    prior, log_q = torch.tensor([[0.1], [0.2], [0.7]]).log(), logits.log_softmax(0)
    choice = torch.multinomial(log_q[:, 0].exp(), 40_000, replacement=True)[None]
    ours = straight_through(prior.expand(3, 40_000), log_q.expand(3, 40_000), choice, 0.2).mean()
    elbo = (log_q.exp() * (prior - log_q)).sum()
    assert ours.item() == pytest.approx(elbo.item(), abs=0.03)
    slopes = [torch.autograd.grad(each, logits, retain_graph=True)[0] for each in (ours, elbo)]
    torch.testing.assert_close(*slopes, atol=0.04, rtol=0)


def test_a_long_trace_stays_in_range():
    model, _, _ = case(1)
    zeros = np.zeros(5001, np.int64)
    traces = model.reader.read([Episode({"light": zeros}, zeros[1:] + np.arange(5000) % 2)])
    surrogate, fit = exact_likelihood(model, model.networks, traces)
    assert -np.inf < fit[0] < math.log(np.finfo(float).tiny)
    assert gradient(surrogate, model).isfinite().all()


def long_case(action):
    """Traces of several lengths, one partly labelled, in which every step has its own numbers."""
    random = np.random.default_rng(0)
    torch.manual_seed(0)
    fields = Field("x", Kind.NUMBER, (2,), "float32"), Field("y", Kind.IMAGE, (4, 4), "uint8")
    episodes = [
        Episode(
            {
                "x": random.normal(size=(steps + 1, 2)).astype(np.float32),
                "y": random.integers(256, size=(steps + 1, 4, 4), dtype=np.uint8),
            },
            random.integers(2, size=(steps, *action.shape)).astype(action.dtype),
            stacks=np.resize(np.array([None, None, "top > a"]), steps) if steps == 9 else None,
        )
        for steps in (23, 1, 9, 14)
    ]
    graph = {"top": ["a", "b"], "a": [], "b": []}
    return make_model(graph, Spaces(fields, action, True), episodes), episodes


LONG_ACTIONS = (
    Field("action", Kind.CATEGORY, sizes=(2,)),
    Field("action", Kind.NUMBER, (1,), "float32"),
)


@pytest.mark.parametrize("chunk_bytes", [1, 150_000])
@pytest.mark.parametrize("inference", ["exact", "svi"])
@pytest.mark.parametrize("action", LONG_ACTIONS)
def test_chunks_change_neither_likelihood_nor_gradient(action, inference, chunk_bytes, monkeypatch):
    model, episodes = long_case(action)
    traces, exact = model.reader.read(episodes), inference == "exact"
    networks = ProcedureNetworks(model.machine, model.spans, RECIPE, 3 if exact else 1)
    infer = exact_likelihood if exact else Posterior(model, RECIPE)
    modules = torch.nn.ModuleList([model, networks, *[infer] * (not exact)])
    rows = []
    networks.register_forward_hook(lambda _, inputs, __: rows.append(len(inputs[0])))

    def estimate():
        torch.manual_seed(0)
        surrogate, fit = infer(model, networks, traces)
        return fit, torch.autograd.grad(surrogate, [*modules.parameters()], materialize_grads=True)

    whole = estimate()
    assert rows == [51]
    monkeypatch.setattr(models, "CHUNK_BYTES", chunk_bytes)
    torch.testing.assert_close(estimate(), whole, atol=1e-4, rtol=1e-4)
    assert max(rows[1:]) < 20


@pytest.mark.parametrize("largest_lattice", [100_000, 0])
def test_chunks_change_no_inferred_stack(largest_lattice, monkeypatch):
    model, episodes = long_case(LONG_ACTIONS[0])
    recipe = replace(RECIPE, largest_lattice=largest_lattice)
    whole = list(METHOD.label(recipe, TaskInfo(model.spaces), model, episodes))
    monkeypatch.setattr(models, "CHUNK_BYTES", 60_000)
    for ours, theirs in zip(
        METHOD.label(recipe, TaskInfo(model.spaces), model, episodes), whole, strict=True
    ):
        assert ours.stacks.tolist() == theirs.stacks.tolist()
        np.testing.assert_allclose(ours.notes["confidence"], theirs.notes["confidence"], atol=1e-5)


def one_loop(weights):
    spaces = Spaces(
        (Field("light", Kind.CATEGORY, sizes=(2,)),),
        Field("action", Kind.CATEGORY, sizes=(2,)),
        True,
    )
    graph = {"top": {"calls": ["low"], "actions": []}, "low": {"optional": weights is not None}}
    model = make_model(graph, spaces)
    with torch.no_grad():
        for network, bias in zip(model.networks, weights or (), strict=False):
            network.bias[0, :, 0] = torch.tensor(bias)
    return model


def test_a_runaway_program_is_stopped_with_a_message(caplog):
    model = one_loop([[0.0, 9.0], [9.0, 0.0, 0.0]])  # top always calls; low always returns
    step = Agent(ProcedurePolicy(model), model.spaces).step(0)
    assert step.done
    assert "ran away in top" in caplog.text


@pytest.mark.parametrize(
    ("stack", "message"),
    [
        ("top > lw", "Did you mean low"),
        ("low", "doesn't start with the root"),
        ("top > low > low", "doesn't let low call low"),
        ("top", "doesn't let top take 1"),
        ("top@2 > low@0", "No execution of the call graph fits episode a, from step 0"),
    ],
)
def test_a_label_that_the_graph_forbids_is_refused(stack, message):
    model = one_loop(None)
    episode = Episode(
        {"light": np.zeros(2, int)}, np.ones(1, int), stacks=np.array([stack], object), id="a"
    )
    with pytest.raises(UserError, match=message):
        traces = model.reader.read([episode])
        exact_likelihood(model, model.networks, traces)


@pytest.mark.parametrize(
    ("taken", "expected"),
    [(None, 1), (0, 1), (np.int64(1), 2), (2, 0), (3, 1)],  # `low` may not take 3
)
def test_a_procedure_recalls_the_action_that_was_really_taken(taken, expected):
    light, action = Field("light", Kind.CATEGORY, sizes=(2,)), Field("a", Kind.CATEGORY, sizes=(4,))
    graph = {"top": {"calls": ["low"], "actions": [3]}, "low": {"actions": [0, 1, 2]}}
    model = make_model(graph, Spaces((light,), action))
    top, low = model.networks
    with torch.no_grad():
        for weights in model.parameters():
            weights.zero_()
        top.bias[0, 2] = 1  # call
        low.bias[0, 1] = 0.1  # start with 0, and then count on from the last action
        for last in range(3):
            low.inputs[0, last, 2 + last] = low.outputs[0, 1 + (last + 1) % 3, last] = 1
    policy = ProcedurePolicy(model)
    states = [policy.start(0)]
    policy.think(states, [0], [None])
    assert policy.act(states)[0].action == 0
    assert policy.think(states, [0], [taken])[0].stack == "top@0 > low@1"
    assert policy.act(states)[0].action == expected
