"""What an environment, its labels and its function values do on a fixed series of steps.

The series is seeded random play, and then as many made-up steps. Those are spread over the whole
observation space, so that a change shows even where random play never comes.
"""

import base64
import copy
import random
import warnings
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from itertools import chain, count, islice
from numbers import Integral, Real
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from rewardspec.atoms import variables_in
from rewardspec.experiments.fingerprint import GENERATORS, objects_in
from rewardspec.experiments.problem import Copy
from rewardspec.labels import Labeller
from rewardspec.product.environments import snapshot
from rewardspec.rewards import Experience

Subject = tuple[str, str]
"""The argument of `rs.sweep` that gave something, and that thing in words."""

Take = NDArray[np.float32]
Recording = dict[Subject, Take]
"""For each subject, `[take, step]`: what it gave, as a number. Noise makes two takes differ."""

Opener = Callable[[], AbstractContextManager[Copy]]

OBSERVATIONS: Subject = ("envs", "the observations")

_LONGEST_EPISODE = 100
_MOST_LISTED = 10_000
_DRAWS_APART = 1009
_FEW_STEPS = 3
_BLOCKS = 25
_STANDARD_ERRORS = 6


def record(opened: Opener, steps: int, take: int) -> Recording:
    """One take, with this many real steps. Two takes differ only where there is noise."""
    with opened() as made, repeatable():
        labeller = Labeller(made.labels, made.tasks)
        read = _reader(labeller, made)
        if take:
            _advance_generators(made, take)
        rows, real = [], []
        for experience, seen in islice(_random_play(made.env, labeller), steps):
            rows.append({OBSERVATIONS: seen} | read(experience))
            real.append(experience._replace(info=snapshot(experience.info)))
        for number, experience in enumerate(_made_up(made.env, real)):
            if number % _LONGEST_EPISODE == 0:
                labeller.reset()
            rows.append(read(experience))
        return _columns(rows)


def replay(opened: Opener, seed: int, actions: Any, takes: int = 1) -> Recording:
    """One episode, whose actions are in the action space's JSON form."""
    with opened() as made:
        labeller = Labeller(made.labels, made.tasks)
        read, moves = _reader(labeller, made), made.env.action_space.from_jsonable(actions)
        rows = []
        for _ in range(takes):
            with repeatable():
                steps = _episode(made.env, labeller, seed, moves)
                own = [{OBSERVATIONS: seen} | read(experience) for experience, seen in steps]
            rows += own + [{}] * (len(moves) - len(own))
    return {subject: each.reshape(takes, -1) for subject, each in _columns(rows).items()}


def joined(one: Recording, other: Recording) -> Recording:
    """The first take of each."""
    return {subject: np.stack([one[subject][0], other[subject][0]]) for subject in one}


def unequal(one: Recording, other: Recording) -> list[Subject]:
    """The subjects for which no take of one recording repeats a take of the other."""
    return [
        subject
        for subject in one | other
        if not any(_is_same(a, b) for a in one.get(subject, ()) for b in other.get(subject, ()))
    ]


def differing(one: Recording, other: Recording, real_steps: int = 0) -> list[Subject]:
    """The subjects that differ by more than their noise, in recordings of two takes each.

    Args:
        real_steps: How many steps to leave out if the environment never repeats itself.
    """
    skip = real_steps if is_noisy(one[OBSERVATIONS]) or is_noisy(other[OBSERVATIONS]) else 0
    return [
        subject
        for subject in unequal(one, other)
        if subject not in one.keys() & other.keys()
        or not _could_be_chance(one[subject][:, skip:], other[subject][:, skip:])
    ]


def is_slight(one: Recording, other: Recording, subject: Subject) -> bool:
    """Whether so few steps differ that noise could have been missed in two takes."""
    if subject not in one.keys() & other.keys() or one[subject].shape != other[subject].shape:
        return False
    return int(np.count_nonzero(one[subject][0] != other[subject][0])) <= _FEW_STEPS


def to_json(recording: Recording) -> list[list[str]]:
    def text(take: Take) -> str:
        return base64.b64encode(zlib.compress(take.astype("<f4").tobytes())).decode()

    return [[*subject, *map(text, takes)] for subject, takes in recording.items()]


def from_json(stored: Sequence[Sequence[str]]) -> Recording:
    def take(text: str) -> Take:
        try:
            numbers = zlib.decompressobj().decompress(base64.b64decode(text), 8 * _MOST_LISTED)
        except zlib.error as error:
            raise ValueError(error) from error
        return np.frombuffer(numbers, "<f4")

    return {(argument, name): np.stack([*map(take, texts)]) for argument, name, *texts in stored}


@contextmanager
def repeatable() -> Iterator[None]:
    """Seed the global generators for a while. Warnings wait for the runs, which give them too."""
    pythons, numpys = random.getstate(), np.random.get_state()
    random.seed(0)
    np.random.seed(0)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        random.setstate(pythons)
        np.random.set_state(numpys)


def _advance_generators(made: Copy, take: int) -> None:
    """Those in copied objects would repeat their draws, and their noise would pass for none."""
    values = [reward.value for task in made.tasks for reward in task.rewards]
    for each in objects_in([made.env, made.labels, values]):
        if isinstance(each, GENERATORS):
            for _ in range(_DRAWS_APART * take):
                each.random()


def _random_play(env: gym.Env[Any, Any], labeller: Labeller) -> Iterator[tuple[Experience, float]]:
    actions = _seeded_space(env.action_space)
    for seed in count():
        yield from _episode(
            env, labeller, seed, (actions.sample() for _ in range(_LONGEST_EPISODE))
        )


def _episode(
    env: gym.Env[Any, Any], labeller: Labeller, seed: int, actions: Iterable[Any]
) -> Iterator[tuple[Experience, float]]:
    """Each step, with a number for its observation and for whether it ended the episode."""
    obs, _ = env.reset(seed=seed)
    labeller.reset()
    for action in actions:
        obs = snapshot(obs)
        next_obs, _, *ending, info = env.step(action)
        yield Experience(obs, action, next_obs, info), _number([next_obs, ending])
        if any(ending):
            return
        obs = next_obs


def _made_up(env: gym.Env[Any, Any], real: Sequence[Experience]) -> Iterator[Experience]:
    """The real steps' actions, between observations from anywhere, with numbers of any size."""
    space, chance = _seeded_space(env.observation_space), random.Random(0)

    def stretched(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: stretched(part) for key, part in value.items()}
        if isinstance(value, bool | np.bool_) or not isinstance(value, Real):
            return value
        size = (-1 if value < 0 else 1) * (10 ** chance.uniform(0, 3) - 1)
        return round(size) if isinstance(value, Integral) else size

    def anywhere() -> Any:
        obs = space.sample()
        if isinstance(space, gym.spaces.Box) and not space.is_bounded():
            far = (obs * 10 ** chance.uniform(-1, 3)).astype(space.dtype)
            return np.where(space.bounded_below | space.bounded_above, obs, far)
        return obs.item() if isinstance(space, gym.spaces.Discrete) else obs

    listed: list[Any] = []
    if isinstance(space, gym.spaces.Discrete) and space.n <= _MOST_LISTED:
        listed = list(range(space.start, space.start + space.n))
    obs = real[0].obs
    arrivals = chain(listed, (anywhere() for _ in range(len(real) - len(listed))))
    for number, next_obs in enumerate(arrivals):
        _, action, _, info = real[number % len(real)]
        yield Experience(obs, action, next_obs, stretched(info))
        obs = next_obs


def _reader(labeller: Labeller, made: Copy) -> Callable[[Experience], dict[Subject, float]]:
    """A function that gives what each label in use and each function value comes to on a step."""
    names = labeller.functions or sorted(
        {*labeller.propositions, *variables_in(labeller.propositions)}
    )
    source = "envs" if made.labels is None else "labels"
    subjects = {name: (source, f"the label {name!r}") for name in names}
    functions = {subjects[name]: each for name, each in (labeller.functions or {}).items()}
    for number, task in enumerate(made.tasks, 1):
        for reward in task.rewards:
            if callable(reward.value):
                functions["tasks", f"the value of {reward.name!r} in task {number}"] = reward.value

    def by_name(experience: Experience) -> dict[str, Any]:
        label = labeller.label_of(experience)
        return dict(label) if isinstance(label, Mapping) else dict.fromkeys(label, True)

    def read(experience: Experience) -> dict[Subject, float]:
        row = {}
        if labeller.functions is None:
            label = _result(by_name, experience)
            for name, subject in subjects.items():
                row[subject] = _number(label.get(name, 0) if isinstance(label, dict) else label)
        return row | {each: _number(_result(f, experience)) for each, f in functions.items()}

    return read


def _columns(rows: Sequence[Mapping[Subject, float]]) -> Recording:
    """NaN and the infinities become numbers, so that each equals itself."""
    columns = {subject: [row.get(subject, 0.0) for row in rows] for subject in rows[0]}
    return {name: np.nan_to_num(np.array([each], np.float32)) for name, each in columns.items()}


def _result(function: Callable[[Experience], Any], experience: Experience) -> Any:
    """A function need not be defined on every step. How it fails is then what it does."""
    try:
        return function(experience)
    except Exception as error:
        return type(error).__name__


def _number(value: Any) -> float:
    """A number that is unlikely to stay the same when the value changes."""
    if isinstance(value, int | float | np.bool_ | np.integer | np.floating):
        return float(value)
    if isinstance(value, str | bytes):
        return zlib.crc32(ascii(value[:]).encode()) / 2**32
    if isinstance(value, Set):
        return sum(sorted(map(_number, value)))
    if isinstance(value, Mapping):
        return sum(sorted(_number(item) for item in value.items()))
    if isinstance(value, list | tuple):
        return sum(_number(part) * (2 + place) ** 0.5 for place, part in enumerate(value))
    if not hasattr(value, "tolist"):
        return _number(getattr(value, "name", None) or type(value).__name__)
    if isinstance(value, np.ndarray) and value.ndim and value.dtype.kind in "biuf":
        return float(value.ravel() @ _weights(value.size))
    return _number(value.tolist())


@cache
def _weights(size: int) -> NDArray[np.float64]:
    return np.cos(np.arange(size))


def _is_same(one: Take, other: Take) -> bool:
    """The last digits may differ from one processor to another."""
    return one.shape == other.shape and np.allclose(one, other, rtol=1e-6, atol=0)


def is_noisy(takes: Take) -> bool:
    return not all(_is_same(takes[0], take) for take in takes[1:])


def _could_be_chance(one: Take, other: Take) -> bool:
    """Whether two pairs of takes are as alike across the pairs as within them, and level."""
    if one.shape != other.shape:
        return False
    if not (is_noisy(one) or is_noisy(other)):
        return _is_same(one[0], other[0])
    (a, b), (c, d) = one.astype(float), other.astype(float)
    across = (abs(a - c) + abs(a - d) + abs(b - c) + abs(b - d)) / 2
    spreads = abs(a - b), abs(c - d)
    for gaps in (across - sum(spreads), a + b - c - d, spreads[0] - spreads[1]):
        # Neighbouring steps may share their noise, and whole stretches much less.
        means = np.array([block.mean() for block in np.array_split(gaps, _BLOCKS)])
        if abs(means.mean()) > _STANDARD_ERRORS * means.std(ddof=1) / _BLOCKS**0.5:
            return False
    return True


def _seeded_space(space: gym.Space[Any]) -> gym.Space[Any]:
    own = copy.deepcopy(space)
    own.seed(0)
    return own
