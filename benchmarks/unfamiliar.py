"""How well unfamiliar inputs are noticed: python benchmarks/unfamiliar.py [NAME ...]

For each kind of data, the detector is fitted on 10, 20 and 40 episodes of a scripted expert, twice
each, and then on 200. It judges held-out episodes: as they are, from an expert with one action in
ten random, and with one fault in one column or frame. A fault that changes nothing isn't counted.
"""

import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import gymnasium as gym
import numpy as np

import thinkaloud
from thinkaloud.core.episode import Episode
from thinkaloud.core.spaces import Kind
from thinkaloud.core.text import split_words
from thinkaloud.guards.familiarity import Familiarity
from thinkaloud.tasks.gym_spaces import spaces_from_gymnasium

FEW, MANY, LONGEST = (10, 20, 40) * 2, (200,), 200
HELD_OUT = {FEW: 40, MANY: 120}


def swing_up(seen):
    cos, sin, spin = seen
    if cos > 0.85:
        return np.clip([-10 * sin - 2 * spin], -2, 2)
    return np.array([2.0 if spin * (spin**2 / 30 + cos - 1) < 0 else -2.0])


EXPERTS = {
    "CartPole-v1": lambda seen: int(seen @ [0.02, 0.08, 1, 0.3] > 0),
    "MountainCar-v0": lambda seen: 2 * int(seen[1] >= 0),
    "MountainCarContinuous-v0": lambda seen: np.tanh([0.1 + 200 * seen[1]]),
    "Pendulum-v1": swing_up,
    "Acrobot-v1": lambda seen: 2 * int(seen[5] > 0),
}


def arm(random, mistakes):
    """A three-joint arm reaches for a pose: noisy angles, their speeds, and its tip in mm."""
    angles, goal = random.uniform([-1.5, 0.2, -1], [1.5, 2, 1], (2, 3))
    speeds, rows = np.zeros(3), []
    for _ in range(60):
        slips = random.random() < mistakes
        torque = random.uniform(-6, 6, 3) if slips else 9 * (goal - angles) - 5 * speeds
        speeds = speeds + 0.05 * np.clip(torque, -6, 6)
        angles = angles + 0.05 * speeds
        tip = np.exp(1j * np.cumsum(angles)) @ [300, 250, 100]
        rows.append(random.normal([*angles, *speeds, tip.real, tip.imag], [2e-3] * 6 + [0.5] * 2))
    return np.array(rows)


def table(random, mistakes):
    """Independent rows in mixed units, rounded as people write them. Actions change nothing."""
    age, visits = random.integers(18, 90, 30), random.poisson(2, 30)
    height = random.normal(1.7, 0.1, 30)
    weight = random.normal(25, 4, 30) * height**2
    income, celsius = random.lognormal(10.5, 0.7, 30), random.normal(12, 8, 30)
    return np.c_[age, visits, height.round(2), weight.round(1), income.round(), celsius.round(1)]


SIMULATED = {"arm": arm, "table": table}


def demonstrations(name, seeds, mistakes=0.0, frames=False):
    if name in SIMULATED:
        logs = [SIMULATED[name](np.random.default_rng(seed), mistakes) for seed in seeds]
        space = gym.spaces.Box(-np.inf, np.inf, logs[0].shape[1:])
        episodes = [Episode({"observation": x.astype("float32")}, np.zeros(len(x))) for x in logs]
        return spaces_from_gymnasium(space, gym.spaces.Discrete(2)), episodes
    env = gym.make(name, render_mode="rgb_array" if frames else None)
    episodes = []
    for seed in seeds:
        random, rows, over = np.random.default_rng(seed), [], False
        seen, _ = env.reset(seed=seed)
        env.action_space.seed(seed)
        while not over and len(rows) < LONGEST:
            if not frames:
                rows.append(seen)
            elif random.random() < 0.05:  # drawing is slow
                rows.append(env.render()[::5, ::5].copy())
            slips = random.random() < mistakes
            action = env.action_space.sample() if slips else EXPERTS[name](seen)
            seen, _, ended, timed_out, _ = env.step(action)
            over = ended or timed_out
        if rows:
            episodes.append(Episode({"observation": np.array(rows)}, np.zeros(len(rows))))
    space = gym.spaces.Box(0, 255, rows[0].shape, np.uint8) if frames else env.observation_space
    return spaces_from_gymnasium(space, env.action_space), episodes


def load(name, sizes):
    """The spaces, ordinary episodes, and an imperfect agent's."""
    count = sum(sizes) + HELD_OUT[sizes]
    if name.startswith("babyai"):
        with tempfile.TemporaryDirectory() as folder:
            for part, size, noise in (("a", count, 0.0), ("b", HELD_OUT[sizes], 0.1)):
                out, seed = Path(folder, part), int(noise > 0)
                thinkaloud.collect(name, out, episodes=size, noise=noise, seed=seed, workers=1)
            clean, noisy = (thinkaloud.open_dataset(Path(folder, part)) for part in "ab")
            return clean.spaces, list(clean), list(noisy)
    name, _, frames = name.partition(":")
    spaces, ordinary = demonstrations(name, range(count), frames=bool(frames))
    _, imperfect = demonstrations(name, range(count, count + HELD_OUT[sizes]), 0.1, bool(frames))
    return spaces, ordinary, imperfect


def faults(field, rows, random):
    """Each kind of fault, and the rows with it."""

    def changed(where, value):
        copy = rows.copy()
        copy[where] = value
        return copy

    step = random.integers(len(rows))
    if field.kind is not Kind.NUMBER:
        yield "black frame", changed(step, 0)
        return
    column, other = random.permutation(rows.shape[1])[:2]
    factor = random.choice([180 / np.pi, 1000])
    yield "larger unit", changed(np.s_[:, column], rows[:, column] / factor)
    yield "smaller unit", changed(np.s_[:, column], rows[:, column] * factor)
    yield "999, -9999", changed((step, column), random.choice([999, -9999]))
    yield "-1 once", changed((step, column), -1)
    yield "0 once", changed((step, column), 0)
    yield "stuck at 0, -1", changed(np.s_[step:, column], random.choice([0, -1]))
    yield "swap", changed(np.s_[:, [column, other]], rows[:, [other, column]])


def flagged(detector, columns):
    state, steps = detector.start(), len(next(iter(columns.values())))
    return any(detector.unfamiliar(state, columns, row) for row in range(steps))


def measure(spaces, ordinary, imperfect, sizes):
    results, random = defaultdict(list), np.random.default_rng(0)
    field = next(each for each in spaces.observation if each.shape)
    held_out, steps, seconds = ordinary[sum(sizes) :], 0, 0.0
    for size, end in zip(sizes, np.cumsum(sizes), strict=True):
        training = ordinary[end - size : end]
        texts = {text for each in training for text in each.observations.get("mission", ())}
        words = [word for text in texts for word in split_words(text)]
        detector = Familiarity.fit(spaces, training, words)
        started = time.process_time()
        results["ordinary"] += [flagged(detector, each.observations) for each in held_out]
        seconds += time.process_time() - started
        steps += sum(map(len, held_out))
        results["imperfect"] += [flagged(detector, each.observations) for each in imperfect]
        for episode in held_out:
            rows = episode.observations[field.name]
            for kind, faulty in faults(field, rows, random):
                if not np.array_equal(faulty, rows):
                    columns = episode.observations | {field.name: faulty}
                    results[kind].append(flagged(detector, columns))
    shares = ", ".join(f"{kind} {np.mean(each):.1%}" for kind, each in results.items())
    return f"{shares}; {1e6 * seconds / steps:.0f} µs a step"


if __name__ == "__main__":
    for name in sys.argv[1:] or [*EXPERTS, *SIMULATED, "CartPole-v1:frames", "babyai:BossLevel"]:
        for sizes in (FEW, MANY):
            print(f"{name}, up to {max(sizes)}: {measure(*load(name, sizes), sizes)}", flush=True)
