"""Inference against an enumeration that is written from the definition, on random small cases."""

import math
from dataclasses import replace
from functools import cache
from itertools import islice

import numpy as np
import pytest
import torch
from scipy.special import logsumexp

from thinkaloud.core.episode import Episode
from thinkaloud.core.errors import UserError
from thinkaloud.core.spaces import Field, Kind, Spaces
from thinkaloud.core.stacks import Frame, format_stack, parse_stack, same_calls
from thinkaloud.methods.procedures.exact import ExactInference
from thinkaloud.methods.procedures.executor import Executor
from thinkaloud.methods.procedures.labelling import label_episodes
from thinkaloud.methods.procedures.model import ProcedureModel
from thinkaloud.methods.procedures.networks import join_slots
from thinkaloud.methods.procedures.recipe import ProcedureRecipe
from thinkaloud.methods.procedures.transitions import NONE, Op
from thinkaloud.methods.procedures.variational import (
    VariationalInference,
    gumbel_noise,
    straight_through,
)
from thinkaloud.rollout.agent import Agent

RECIPE = ProcedureRecipe(hidden=4, context=4)
SEEDS = range(24)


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
    blueprint = {"graph": graph, "scales": {}, "heeds_counters": True}
    model = ProcedureModel(RECIPE, spaces, {**blueprint, "example_steps": 0})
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
        for index, (op, target, passed) in enumerate(operations):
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


def log_chances(model, found):
    """Of each execution, as a differentiable tensor."""
    features = model.sense({"light": np.arange(2)})
    table = join_slots([each(features) for each in model.networks])[0]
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
        return [
            (n, a, model.machine.advanced(model.machine.names.index(n), c)) for n, a, c in frames
        ]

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


def gradient(value, model):
    parts = torch.autograd.grad(value, list(model.networks.parameters()), materialize_grads=True)
    return torch.cat([part.ravel() for part in parts])


@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize("seed", SEEDS)
def test_exact_likelihood_and_gradient_match_enumeration(seed, labelled):
    model, traces, found = labelled_case(seed, labelled)
    surrogate, fit = ExactInference(model.lattice)(model.score(traces), traces)
    expected = log_chances(model, found).logsumexp(0)
    assert fit[0] == pytest.approx(expected.item(), abs=1e-4)
    torch.testing.assert_close(
        gradient(surrogate, model), gradient(expected, model), atol=1e-3, rtol=1e-3
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_labels_are_the_likeliest_execution_with_its_posterior_as_confidence(seed):
    model, episode, found = case(seed)
    chances = log_chances(model, found).detach().double().softmax(0).numpy()
    (inferred,) = label_episodes(RECIPE, model, [episode])
    ours = [
        chance
        for chance, (_, texts) in zip(chances, found, strict=True)
        if texts == tuple(inferred.stacks)
    ]
    assert max(ours) == pytest.approx(chances.max(), rel=1e-4)
    agree = np.array(
        [list(map(same_calls, texts, inferred.stacks, strict=True)) for _, texts in found]
    )
    np.testing.assert_allclose(inferred.notes["confidence"], chances @ agree, atol=1e-4)


@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize("seed", SEEDS)
def test_sampling_estimates_the_likelihood_and_the_elbo_stays_below_it(seed, labelled):
    model, traces, found = labelled_case(seed, labelled)
    exact = log_chances(model, found).logsumexp(0).item()
    torch.manual_seed(seed)
    for estimator in ("reweighted", "gumbel"):
        inference = VariationalInference(
            model, replace(RECIPE, estimator=estimator, particles=4000)
        )
        weights = inference.draw(model.score(traces), traces)[0].log_weights[0]
        # A mask that hid a legal execution would make this fall short.
        assert logsumexp(weights) - math.log(len(weights)) == pytest.approx(exact, abs=0.2)
    assert weights.mean() <= exact + 1e-4  # the last estimator's draws are independent


@pytest.mark.parametrize("seed", SEEDS[:8])
def test_the_reweighted_gradient_tends_to_the_exact_one(seed):
    model, traces, found = labelled_case(seed, labelled=False)
    torch.manual_seed(seed)
    inference = VariationalInference(model, replace(RECIPE, particles=3000))
    ours = gradient(inference(model.score(traces), traces).surrogate, model)
    exact = gradient(log_chances(model, found).logsumexp(0), model)
    assert (ours - exact).norm() < 0.15 * exact.norm()


def test_gumbel_noise_given_the_choice_is_gumbel_noise():
    torch.manual_seed(0)
    chances = torch.tensor([0.7, 0.2, 0.1])
    choice = torch.multinomial(chances, 20_000, replacement=True)[None]
    logits = chances.log()[:, None].expand(3, 20_000)
    noise = gumbel_noise(logits, choice)
    assert ((logits + noise).argmax(0) == choice[0]).all()
    np.testing.assert_allclose(noise.mean(1), np.euler_gamma, atol=0.04)
    np.testing.assert_allclose(noise.var(1), np.pi**2 / 6, atol=0.1)


def test_straight_through_follows_the_elbo_of_one_decision():
    torch.manual_seed(0)
    logits = torch.tensor([[0.5], [0.0], [-0.5]], requires_grad=True)
    prior, twin = torch.tensor([[0.1], [0.2], [0.7]]).log(), logits.log_softmax(0)
    choice = torch.multinomial(twin[:, 0].exp(), 40_000, replacement=True)[None]
    ours = straight_through(prior.expand(3, 40_000), twin.expand(3, 40_000), choice, 0.2).mean()
    elbo = (twin.exp() * (prior - twin)).sum()
    assert ours.item() == pytest.approx(elbo.item(), abs=0.03)
    slopes = [torch.autograd.grad(each, logits, retain_graph=True)[0] for each in (ours, elbo)]
    torch.testing.assert_close(*slopes, atol=0.04, rtol=0)


def test_a_long_trace_stays_in_range():
    model, _, _ = case(1)
    zeros = np.zeros(5001, np.int64)
    traces = model.reader.read([Episode({"light": zeros}, zeros[1:] + np.arange(5000) % 2)])
    surrogate, fit = ExactInference(model.lattice)(model.score(traces), traces)
    assert -np.inf < fit[0] < math.log(np.finfo(float).tiny)
    assert gradient(surrogate, model).isfinite().all()


def one_loop(weights):
    spaces = Spaces(
        (Field("light", Kind.CATEGORY, sizes=(2,)),),
        Field("action", Kind.CATEGORY, sizes=(2,)),
        True,
    )
    graph = {"top": {"calls": ["low"], "actions": []}, "low": {"optional": weights is not None}}
    blueprint = {"graph": graph, "scales": {}, "heeds_counters": True}
    model = ProcedureModel(RECIPE, spaces, {**blueprint, "example_steps": 0})
    with torch.no_grad():
        for network, bias in zip(model.networks, weights or (), strict=False):
            network.bias[0, :, 0] = torch.tensor(bias)
    return model


def test_a_runaway_program_is_stopped_with_a_message(caplog):
    model = one_loop([[0.0, 9.0], [9.0, 0.0, 0.0]])  # top always calls; low always returns
    step = Agent(Executor(model), model.spaces).step(0)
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
        ExactInference(model.lattice)(model.score(traces), traces)
