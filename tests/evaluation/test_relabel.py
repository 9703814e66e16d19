"""`rs.relabel` on episodes in memory, against `rs.wrap` on an environment that replays them."""

import itertools
import random
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from support.machines import random_formula

import rewardspec as rs
from rewardspec.evaluation.relabel import batches, functions

pytestmark = pytest.mark.filterwarnings("ignore::rewardspec.RewardWarning")

GOAL = rs.compile("F goal", pay="once")
EACH = rs.compile("hit", "pltl")


@pytest.fixture(params=["short log", "long log"])
def any_size(request, monkeypatch):
    if request.param == "long log":
        request.getfixturevalue("as_if_long")


@pytest.fixture
def as_if_long(monkeypatch):
    monkeypatch.setattr(functions, "LONG_LOG", 6)
    monkeypatch.setattr(functions, "TRIAL_STEPS", 3)
    monkeypatch.setattr(batches, "_MOST_STEPS", 60)


class Replaying(gym.Env):
    observation_space = action_space = gym.spaces.Box(-np.inf, np.inf)

    def reset(self, *, seed=None, options=None):
        self.episode, self.time = options, 0
        return options["observations"][0], {}

    def step(self, action):
        log, step = self.episode, self.time
        self.time += 1
        is_last = self.time == len(log["actions"])
        ends = is_last and "terminations" in log and log["terminations"][step]
        reward = log["rewards"][step] if "rewards" in log else 0.0
        return log["observations"][step + 1], reward, ends, is_last and not ends, {}


def wrapped(machine, episodes, labels, **settings):
    env = rs.wrap(Replaying(), machine, labels, **settings)
    for episode in episodes:
        states, rewards = [env.reset(options=episode)[0]["machine"]], []
        for action in episode["actions"]:
            obs, reward, terminated, truncated, info = env.step(action)
            states.append(obs["machine"])
            rewards.append(reward)
            if terminated or truncated:
                break
        yield rewards, states, info["is_success"], terminated


def assert_as_wrapped(results, expected, episodes):
    for result, (rewards, states, is_success, terminated), episode in zip(
        results, expected, episodes, strict=True
    ):
        unused = len(episode["actions"]) - len(rewards)
        assert result.rewards.tolist() == pytest.approx(rewards + [0] * unused)
        assert result.states.tolist() == states + states[-1:] * unused
        assert (result.steps, result.terminated) == (len(rewards), terminated)
        assert result.is_success is is_success


def walks(lengths, features=3, seed=0):
    rng = np.random.default_rng(seed)
    return [
        {
            "observations": rng.random((length + 1, features)),
            "actions": rng.integers(3, size=length),
            "rewards": rng.normal(size=length),
            "terminations": (np.arange(length) == length - 1) & (rng.random() < 0.5),
        }
        for length in lengths
    ]


def random_task(rng, gain):
    rewards = [
        rs.compile(
            random_formula(rng, ["a", "b", "(x > 0.5)"], 2),
            value=rng.choice([1, 2.5, -0.5, 0, gain]),
            pay=rng.choice(["every", "once", "end"]),
            ends=rng.random() < 0.25,
            required=rng.random() < 0.3,
        )
        for _ in range(rng.randint(1, 3))
    ]
    return sum(rewards)


def style(column):
    labels = {
        "a": lambda e: column(e.next_obs, 0) < 0.7,
        "b": lambda e: e.action == 1,
        "x": lambda e: column(e.next_obs, 1),
    }
    return labels, lambda e: column(e.next_obs, 2) - column(e.obs, 2)


STEPWISE = style(lambda obs, n: obs[n])
STYLES = [STEPWISE, style(lambda obs, n: obs[:, n]), style(lambda obs, n: obs[..., n])]


@pytest.mark.parametrize("seed", range(40))
def test_results_are_those_of_the_wrapper(seed, request):
    if seed % 3:
        request.getfixturevalue("as_if_long")
    rng = random.Random(seed)
    extra = rng.choice([None, None, None, lambda obs, q: obs[0] * q])
    settings = {
        "shaping": rng.choice([None, rs.Shaping(0.9, extra=extra)]),
        "env_reward": rng.choice([0.0, 0.0, 0.5]),
        "terminate": rng.random() < 0.7,
    }
    episodes = walks([rng.randint(1, 9) for _ in range(18)], seed=seed)
    task = random_task(random.Random(seed), STEPWISE[1])
    expected = list(wrapped(task, episodes, STEPWISE[0], **settings))
    for labels, gain in STYLES:
        task = random_task(random.Random(seed), gain)
        if seed % 2:
            labels = lambda e, parts=labels: {name: f(e) for name, f in parts.items()}  # noqa: E731
        assert_as_wrapped(rs.relabel(task, iter(episodes), labels, **settings), expected, episodes)


def test_a_task_from_edges_succeeds_as_in_the_wrapper(any_size):
    edges = [(0, 1, "a", 0.5), (0, 0, "!a", 0), (1, 2, "b", 1), (1, 1, "!b", 0)]
    task = rs.from_edges(edges, terminal=[2])
    episodes, labels = walks([1, 2, 3, 4] * 8), STYLES[2][0]
    results = rs.relabel(task, episodes, labels)
    assert_as_wrapped(results, wrapped(task, episodes, labels), episodes)
    assert {result.is_success for result in results} == {False, True}


def test_more_propositions_than_a_machine_word_has_bits(as_if_long):
    task = rs.compile(" | ".join(f"p{n}" for n in range(70)), "pltl") + rs.compile("F p69")
    cells = np.array([90, 3, 80, 80, 64, 75, 69, 99])
    episode = {"observations": cells, "actions": cells[1:]}
    labels = {f"p{n}": lambda e, n=n: e.next_obs == n for n in range(70)}
    assert rs.relabel(task, episode, labels)[0].rewards.tolist() == [1, 0, 0, 1, 0, 2, 1]


@pytest.mark.parametrize(
    "function",
    [
        lambda e: e.next_obs[0] > 0.5,
        lambda e: e.next_obs[0] > 0.97,
        lambda e: e.next_obs.sum() > 2,
        lambda e: e.next_obs[..., 0] > e.next_obs.mean(),
        lambda e: e.next_obs[..., 0] == e.next_obs.max(),
        lambda e: np.cumsum(e.action) > 1,
        lambda e: e.action in (0, 2),
        lambda e: e.action == 1 and e.next_obs[0] > 0.5,
    ],
)
def test_what_a_function_gives_for_one_step_is_what_it_means(function, any_size):
    episodes, labels = walks([4] * 40, features=4), {"hit": function}
    expected = list(wrapped(EACH, episodes, labels))
    assert any(any(rewards) for rewards, *_ in expected)
    assert_as_wrapped(rs.relabel(EACH, episodes, labels), expected, episodes)


def test_a_row_is_not_taken_for_a_column_although_no_sample_tells_them_apart(monkeypatch):
    monkeypatch.setattr(functions, "LONG_LOG", 6)
    monkeypatch.setattr(functions, "_sample", lambda columns, rows: rows[:1])
    episodes = walks([4] * 100, features=4)
    episodes[-1]["observations"][3, 0] = 5
    results = rs.relabel(EACH, episodes, {"hit": lambda e: e.next_obs[0] > 2})
    assert results[-1].rewards.tolist() == [0, 0, 1, 0]


def test_a_function_of_arrays_sees_one_episode_at_a_time(any_size):
    episodes = [{"observations": np.ones((5, 2)), "actions": np.zeros(4)}] * 20
    results = rs.relabel(EACH, episodes, {"hit": lambda e: np.cumsum(e.next_obs[:, 0]) == 2})
    assert [result.rewards.tolist() for result in results] == [[0, 1, 0, 0]] * 20


def test_a_long_log_is_read_as_arrays():
    calls = itertools.count()

    def column(obs, n):
        next(calls)
        return obs[..., n]

    labels, gain = style(column)
    task = rs.compile("a | x > 0.5", "pltl", value=gain)
    (episode,) = walks([40_000])
    (result,) = rs.relabel(task, episode, labels)
    assert next(calls) < 6_000
    a, x, level = episode["observations"].T
    assert np.array_equal(result.rewards, np.diff(level) * ((a < 0.7) | (x > 0.5))[1:])


def counting():
    steps, payments = itertools.count(), itertools.count()
    task = rs.compile("hit", "pltl", value=lambda e: float(next(payments)))
    return task, {"hit": lambda e: next(steps) % 3 == 0}


def test_a_closure_that_counts_is_called_once_for_each_step(any_size):
    episodes = walks([5] * 30)
    task, labels = counting()
    expected = list(wrapped(task, episodes, labels))
    task, labels = counting()
    assert_as_wrapped(rs.relabel(task, episodes, labels), expected, episodes)


def test_a_value_that_counts_is_called_once_for_each_payment_beside_array_labels(any_size):
    results = rs.relabel(counting()[0], walks([5] * 30), {"hit": lambda e: e.action >= 0})
    assert np.concatenate([result.rewards for result in results]).tolist() == list(range(150))


def test_a_closure_that_the_trial_has_disturbed_is_refused(as_if_long):
    steps = itertools.count()
    with pytest.raises(rs.SpecError, match=r"two answers.*reset\(self\)"):
        rs.relabel(EACH, walks([9]), {"hit": lambda e: (e.action >= 0) & (next(steps) > 1)})


class NewRecord:
    def __init__(self, read):
        self.read = read

    def reset(self):
        self.best, self.calls = 0.0, 0

    def __call__(self, e):
        self.calls += 1
        before, self.best = self.best, np.maximum(self.best, self.read(e.next_obs))
        return (self.best > before) & (self.calls != 2)


@pytest.mark.parametrize("read", [lambda obs: obs[0], lambda obs: obs[:, 0]])
def test_a_label_object_is_reset_for_each_episode(read, any_size):
    episodes = walks([6] * 15)
    expected = wrapped(EACH, episodes, {"hit": NewRecord(lambda obs: obs[0])})
    assert_as_wrapped(rs.relabel(EACH, episodes, {"hit": NewRecord(read)}), expected, episodes)


HITS = [False, True, False, False, True, False, False]
CELLS = [7, *(int(hit) for hit in HITS)]
NAMES = [{"hit"} if hit else set() for hit in HITS]
GRID = np.array([CELLS, CELLS]).T
FORMS = {
    "a set": ({}, lambda e: {"hit"} if e.next_obs == 1 else set()),
    "sets for arrays": ({}, lambda e: [{"hit"} if x == 1 else set() for x in e.next_obs]),
    "a tuple of steps": ({"observations": tuple(CELLS)}, {"hit": lambda e: e.next_obs == 1}),
    "dict of arrays": (
        {"observations": {"arm": {"at": np.array(CELLS)}, "mission": ["go"] * 8}},
        {"hit": lambda e: e.next_obs["arm"]["at"] == 1},
    ),
    "list of dicts": (
        {"observations": [{"at": row} for row in GRID]},
        {"hit": lambda e: e.next_obs["at"][:, 1] == 1},
    ),
    "tuple of arrays": (
        {"observations": (np.zeros(8), np.array(CELLS)), "actions": (np.zeros(7), np.ones(7))},
        {"hit": lambda e: e.next_obs[1] == e.action[1]},
    ),
    "list of tuples": (
        {"observations": [(0, cell) for cell in CELLS]},
        {"hit": lambda e: e.next_obs == (0, 1)},
    ),
    "a column": ({"observations": GRID}, {"hit": lambda e: e.next_obs[:, :1] == 1}),
    "infos of steps": ({"infos": [{"labels": names} for names in NAMES]}, None),
    "infos with the reset": ({"infos": [{}, *({"labels": names} for names in NAMES)]}, None),
    "names that come and go": (
        {"infos": [{"labels": {"hit": True} if hit else {}} for hit in HITS]},
        None,
    ),
    "a column of sets": ({"infos": {"labels": NAMES}}, None),
    "a tuple of sets": ({"infos": {"labels": tuple(NAMES)}}, None),
    "ready arrays": ({"infos": {"labels": {"hit": np.array(HITS)}}}, None),
    "ready arrays with the reset": ({"infos": {"labels": {"hit": [True, *HITS]}}}, None),
    "an info with the reset": ({"infos": {"x": CELLS}}, {"hit": lambda e: e.info["x"] == 1}),
    "text from HDF5": (
        {"infos": {"room": np.array([b"hall" if hit else b"den" for hit in HITS], object)}},
        {"hit": lambda e: e.info["room"] == "hall"},
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_an_episode(form, any_size):
    fields, labels = FORMS[form]
    episode = {"observations": CELLS, "actions": [0] * 7, **fields}
    for given in (episode, [SimpleNamespace(**episode)]):
        (result,) = rs.relabel(EACH, given, labels)
        assert result.rewards.tolist() == HITS


def test_text_is_compared(any_size):
    rooms = ["den", "hall", "den", "den", "hall", "den", "attic"]
    episode = {"observations": CELLS, "actions": [0] * 7, "infos": {"labels": {"room": rooms}}}
    assert rs.relabel(rs.compile("room = hall", "pltl"), episode)[0].rewards.tolist() == HITS


def test_empty_episodes_keep_their_place(any_size):
    episodes = [{"observations": cells, "actions": cells[1:]} for cells in ([0], CELLS, [], [1])]
    results = rs.relabel(GOAL, episodes, {"goal": lambda e: e.next_obs == 1})
    assert [(r.id, r.is_success, r.steps, len(r.rewards)) for r in results] == [
        (0, False, 0, 0),
        (1, True, 2, 7),
        (2, False, 0, 0),
        (3, False, 0, 0),
    ]
    assert results[0].states.tolist() == [GOAL.initial]
    assert rs.relabel(GOAL, []) == []


def test_a_flag_in_the_middle_ends_the_episode_with_a_warning(any_size):
    episode = {"observations": CELLS, "actions": [0] * 7, "terminations": [0, 0, 0, 1, 0, 0, 0]}
    with pytest.warns(rs.RewardWarning, match="Episode 0, step 3: the log marks"):
        (result,) = rs.relabel(EACH, episode, {"hit": lambda e: e.next_obs == 1})
    assert (result.rewards.sum(), result.steps, result.terminated) == (1, 4, True)


def spoilt(values, value):
    values = np.array(values, float)
    values[5] = value
    return values


def test_what_follows_the_end_need_not_make_sense(any_size):
    labels = {"goal": spoilt([0, 0, 0, 0, 1, 0, 0], np.nan)}
    episode = {"observations": CELLS, "actions": [0] * 7, "infos": {"labels": labels}}
    assert rs.relabel(GOAL, episode)[0].steps == 5


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"observations": CELLS[1:]}, "Episode 1 has 7 observations and 7 actions"),
        ({"observations": {"a": CELLS, "b": [0]}}, "Episode 1 has 1 or 8 observations"),
        ({"observations": tuple(GRID)}, "for a sequence, give a list"),
        ({"actions": None, "action": [0] * 7}, "no `actions`"),
        ({"actions": 7}, "actions must be a list or an array"),
        ({"infos": {"labels": {"a": HITS[1:]}}}, r"infos\['labels'\]\['a'\] has 6 entries"),
        ({"infos": [{}] * 9}, "infos has 9 entries"),
        ({"infos": NAMES}, "list of dicts or a dict of arrays"),
        ({"infos": None}, r"Episode 1, step 0: the log has no infos\['labels'\]"),
        ({"infos": {"labels": {"a": spoilt(HITS, 2), "x": CELLS}}}, "1, step 5: .*true or false"),
        ({"infos": {"labels": {"a": HITS, "x": spoilt(HITS, np.nan)}}}, "1, step 5: .*nan"),
        ({"infos": {"labels": {"a": HITS}}}, "1, step 0: .*needs the value of 'x'"),
        ({"rewards": None}, "episode 1 has no `rewards`"),
        ({"rewards": CELLS}, "one number for each of the 7 actions"),
        ({"rewards": spoilt(HITS, np.inf)}, "1, step 5: rewards must be finite"),
        ({"truncations": spoilt([0] * 7, 2)}, "1, step 5: truncations must be true or false"),
    ],
)
def test_a_faulty_episode_is_named(fields, message, any_size):
    infos = {"labels": {"a": HITS, "x": HITS}}
    good = {"observations": CELLS, "actions": [0] * 7, "rewards": [0] * 7, "infos": infos}
    with pytest.raises(rs.SpecError, match=message):
        rs.relabel(rs.compile("a & x > 0", "pltl"), [good, good | fields], env_reward=1)


@pytest.mark.parametrize(
    ("label", "value", "message"),
    [
        (lambda e: e.info["key"], 1, r"step 0: the label function for 'hit' raised KeyError at "),
        (lambda e: e.next_obs > 0, 1, "gave 3 values of 'hit' for one step"),
        (lambda e: e.next_obs[1:, 0] > 0, 1, r"the shape \(8,\) for 9 steps"),
        (lambda e: [True][e.action // 2], 1, r"Episode 0, step \d: .* raised IndexError"),
        (lambda e: e.action >= 0, lambda e: np.where(e.action, 1, np.nan), r"step \d: .*finite"),
    ],
)
def test_a_faulty_function_is_named(label, value, message, any_size):
    (episode,) = walks([9])
    episode["actions"] = np.array([1, 1, 1, 1, 1, 2, 0, 1, 1])
    with pytest.raises(rs.SpecError, match=message):
        rs.relabel(rs.compile("hit", "pltl", value=value), episode, {"hit": label})


def test_wrong_arguments():
    with pytest.raises(rs.SpecError, match="episodes is a list of episodes"):
        rs.relabel(GOAL, 3)
    with pytest.raises(rs.SpecError, match="are for CSV files"):
        rs.relabel(GOAL, [], reset_row=True)
    with pytest.raises(rs.SpecError, match="must be one machine"):
        rs.relabel([], GOAL)
