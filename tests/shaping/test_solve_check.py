"""`rs.solve` against environments and labels that say otherwise than their model."""

import random
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.toy_text.frozen_lake import FrozenLakeEnv, generate_random_map
from support.mdps import TableEnv, optima, random_table

import rewardspec as rs
from rewardspec.analysis.solver.frequencies import is_refuted
from rewardspec.worlds import office_tasks

ERRAND = rs.compile("F(key & F door)", pay="once")
LABELS = {"key": lambda e: e.next_obs == 2, "door": lambda e: e.next_obs == 15}
TAXI = next(name for name in gym.registry if name.startswith("Taxi"))


def lake(**settings):
    return gym.make("FrozenLake-v1", **{"is_slippery": False} | settings)


def refusal(env, machine=None, labels=None, **settings):
    with pytest.raises(rs.SpecError) as caught:
        rs.solve(env, machine, labels, gamma=0.9, **settings)
    return str(caught.value)


class Changed(gym.Wrapper):
    """`change(env, action)` stands in for `step`."""

    def __init__(self, env, change):
        super().__init__(env)
        self.change = change

    def step(self, action):
        return self.change(self.env, action)


class Starts(gym.Wrapper):
    def __init__(self, env, cell, chance=1):
        super().__init__(env)
        self.cell, self.chance = cell, chance

    def reset(self, **settings):
        obs, info = self.env.reset(**settings)
        if self.np_random.random() < self.chance:
            obs = self.unwrapped.s = self.cell
        return obs, info


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"map_name": "8x8", "is_slippery": True},
        {"desc": generate_random_map(30, seed=0), "max_episode_steps": 20},
    ],
)
def test_a_label_that_reads_the_environment_is_caught_however_far_it_lies(settings):
    env = lake(**settings)
    door = env.observation_space.n - 1
    labels = LABELS | {"door": lambda e: env.unwrapped.s == door}
    message = refusal(env, ERRAND, labels)
    assert "label 'door'" in message and f"to {door} and it was True" in message
    assert "only on e.obs" in message and message == refusal(env, ERRAND, labels)


def test_a_label_that_is_wrong_on_one_transition_of_taxi():
    env = gym.make(TAXI)
    labels = {"bump": lambda e: e.obs == 496 and env.unwrapped.lastaction == 2}
    assert "led from 496" in refusal(env, rs.compile("F bump"), labels)


@pytest.mark.parametrize(
    "can_drop",
    [lambda e: e.info["action_mask"][5], lambda e: e.info.get("action_mask", [0] * 6)[5]],
)
def test_a_label_that_reads_an_info_key_that_the_model_lacks(can_drop):
    message = refusal(gym.make(TAXI), rs.compile("F can_drop"), {"can_drop": can_drop})
    assert "'can_drop'" in message and "'action_mask'" in message and "'prob'" in message


def test_function_values_are_checked_as_labels_are():
    env, noise = lake(), np.random.default_rng(0)
    for value, complaint in [
        (lambda e: float(env.unwrapped.s), "is not the model's"),
        (lambda e: noise.normal(), "was"),
        (lambda e: e.info["speed"], "raised KeyError"),
    ]:
        task = rs.compile("F door", pay="once", value=value, name="tip")
        assert f"reward 'tip' {complaint}" in refusal(env, task, LABELS)


@pytest.mark.parametrize(("missed", "imagined"), [(0.02, 0), (0, 0.001)])
def test_a_label_that_is_seldom_noisy(missed, imagined):
    noise = np.random.default_rng(1)
    labels = {"door": lambda e: noise.random() < (1 - missed if e.next_obs == 15 else imagined)}
    for problem in (lake(), lake().unwrapped.P):
        assert "label 'door'" in refusal(problem, ERRAND, LABELS | labels)


class Further:
    best = 0

    def reset(self):
        self.best = 0

    def __call__(self, e):
        self.best, before = max(self.best, e.next_obs), self.best
        return self.best > before


class Unlocked(Further):
    def __call__(self, e):
        self.best |= e.next_obs == 1
        return self.best and e.next_obs == 15


def test_labels_that_remember_or_watch_the_clock():
    env, task = lake(), rs.compile("F x", pay="once")
    for remembers in (Further(), Unlocked()):
        assert "has a memory" in refusal(env, task, {"x": remembers})
    late = {"x": lambda e: env.get_wrapper_attr("_elapsed_steps") == 90}
    assert "on step 90" in refusal(env, task, late)


def test_labels_may_read_what_never_changes():
    env = lake()
    labels = LABELS | {"door": lambda e: env.unwrapped.desc.flat[e.next_obs] == b"G"}
    assert rs.solve(env, ERRAND, labels, gamma=0.9).value == pytest.approx(0.9**5)


class FromOne(TableEnv):
    def __init__(self, start):
        super().__init__({0: [0]})
        self.observation_space, self.initial_state_distrib = gym.spaces.Discrete(4, start=1), start
        self.P = {s: {0: [(1.0, min(s + 1, 4), float(s == 3), s >= 3)]} for s in (3, 1, 2, 4)}

    def reset(self, **settings):
        super().reset(**settings)
        self.state = 2
        return self.state, {}


@pytest.mark.parametrize("start", [np.array([0, 1, 0, 0]), {2: 1.0}, [0, 0, 1, 0, 0]])
def test_states_that_are_numbered_from_one(start):
    assert rs.solve(FromOne(start), gamma=0.9).value == pytest.approx(0.9)


@pytest.mark.parametrize("start", [{0: 1}, [0, 0.5, 0, 0], [-1, 2, 0, 0], 2, {2: "all"}])
def test_a_start_distribution_that_cannot_be_read(start):
    assert "Cannot read initial_state_distrib" in refusal(FromOne(start))


def test_a_wrapper_that_changes_the_start():
    for chance in (1, 0.05):
        message = refusal(Starts(lake(), 14, chance), ERRAND, LABELS)
        assert "starts are wrong: reset gave 14" in message and "wrapper Starts" in message
    two_starts = lake(desc=["SF", "SG"])
    message = refusal(Starts(two_starts, 2, 0.8))
    assert "starts are wrong" in message and "probability is 0.5" in message

    unstated = lake()
    del unstated.unwrapped.initial_state_distrib
    unstated.unwrapped.reset = lambda **_: (0, {})
    assert rs.solve(Starts(unstated, 14), gamma=0.9).value == 1


def sticky(env, action):
    last = env.unwrapped.lastaction
    return env.step(last if last is not None and env.np_random.random() < 0.03 else action)


def no_holes(env, action):
    obs, reward, _, truncated, info = env.step(action)
    return obs, reward, obs == 15, truncated, info


def tired(env, action):
    obs, reward, terminated, truncated, info = env.step(action)
    return obs, reward, terminated or env._elapsed_steps == 70, truncated, info


def tips(env, action):
    obs, reward, *rest = env.step(action)
    return obs, reward + (env.np_random.random() < 0.2), *rest


def doubled(env, action):
    obs, reward, *rest = env.step(action)
    return obs, 2 * reward, *rest


@pytest.mark.parametrize(
    ("change", "part"),
    [
        (sticky, "transitions"),
        (no_holes, "terminations"),
        (tired, "terminations"),
        (tips, "rewards"),
        (doubled, "rewards"),
    ],
)
def test_a_wrapper_that_changes_steps(change, part):
    message = refusal(Changed(lake(), change))
    assert f"model's {part} are wrong: on step" in message and "wrapper Changed" in message


def test_rewards_matter_only_where_they_count():
    class Generous(FrozenLakeEnv):
        def step(self, action):
            return doubled(super(), action)

    env = Generous(is_slippery=False)
    assert rs.solve(env, ERRAND, LABELS, gamma=0.9).value == pytest.approx(0.9**5)
    assert "paid 2, but the model pays 1" in refusal(env, ERRAND, LABELS, env_reward=1)


def test_a_table_may_hold_the_mean_of_noisy_rewards():
    class Noisy(FrozenLakeEnv):
        def step(self, action):
            obs, reward, *rest = super().step(action)
            return obs, self.np_random.normal(reward), *rest

    with pytest.warns(rs.RewardWarning, match="means of noisy"):
        assert rs.solve(Noisy(is_slippery=False), gamma=0.9).value == pytest.approx(0.9**5)


def test_probabilities_that_are_grossly_off():
    class Grippy(FrozenLakeEnv):
        def step(self, action):
            _, self.s, reward, terminated = self.P[self.s][action][
                self.np_random.choice(3, p=[0.2, 0.6, 0.2])
            ]
            return self.s, reward, terminated, False, {}

    assert "probabilities are wrong" in refusal(Grippy())

    class Rigged(TableEnv):
        def step(self, action):
            return 0, float(self.np_random.random() < 0.7), False, False, {}

    assert "probability is 0.5" in refusal(Rigged({0: [[(0.5, 0, 0, False), (0.5, 0, 1, False)]]}))


def test_true_probabilities_are_not_refuted_even_by_stopping_at_the_worst_moment():
    draws = np.random.default_rng(0)
    for _ in range(20):
        chances = draws.dirichlet([0.3] * 4)
        counts = draws.multinomial(3, chances, size=300).cumsum(axis=0).tolist()
        assert not any(is_refuted(chances.tolist(), so_far, tests=1) for so_far in counts)
    table = random_table(draws, 6, 3, ending=0)
    assert rs.solve(TableEnv(table), gamma=0.9).value == rs.solve(table, gamma=0.9).value


def test_stale_tables():
    env = gym.make("rewardspec/Office-v0").unwrapped
    env.step = gym.make("rewardspec/Office-v0").unwrapped.step
    env.reset = env.step.__self__.reset
    tables, task = env.tables, office_tasks()[0]
    assert rs.solve(env, task, gamma=0.9).value == pytest.approx(0.9**14)
    tables.label[-1, 2] = tables.labels.index({"coffee"})
    assert "label 'coffee'" in (message := refusal(env, task)) and "Make `tables` say" in message
    tables.next_state[0, 0] = 50
    assert "transitions are wrong" in refusal(env)


def test_the_audit_has_the_same_check():
    with pytest.raises(rs.SpecError, match="starts are wrong"):
        rs.audit_shaping(lambda *_: 0, Starts(lake(), 14), gamma=0.9)


def test_what_cannot_be_stepped_is_still_solved():
    class Table(gym.Env):
        P, initial_state_distrib = lake().unwrapped.P, np.eye(16)[0]

    class Stub(Table):
        def reset(self, **settings): ...
        def step(self, action): ...

    class Broken(Stub):
        def reset(self):
            return 0

    plain = SimpleNamespace(P=Table.P, initial_state_distrib={0: 1})
    for env in (Table(), Stub(), plain):
        assert rs.solve(env, ERRAND, LABELS, gamma=0.9).value == pytest.approx(0.9**5)
    with pytest.warns(rs.RewardWarning, match="unchecked: reset raised TypeError"):
        assert rs.solve(Broken(), gamma=0.9).value == pytest.approx(0.9**5)
    assert "Give it `initial_state_distrib`" in refusal(SimpleNamespace(P=Table.P))


class Diary(gym.Wrapper):
    """Keeps state of several kinds, and changes it in place."""

    def __init__(self, env):
        super().__init__(env)
        self.notes = SimpleNamespace(draws=[], visits=np.zeros(16), own=np.random.default_rng(0))

    def step(self, action):
        self.notes.draws.append((self.notes.own.random(), random.random(), np.random.random()))
        self.notes.visits[self.unwrapped.s] += 1
        return self.env.step(action)


@pytest.mark.filterwarnings("ignore::rewardspec.errors.RewardWarning")
def test_solving_in_the_middle_of_an_episode_changes_nothing():
    def play(solves):
        diary = Diary(lake(is_slippery=True, max_episode_steps=7))
        env = gym.wrappers.RecordEpisodeStatistics(diary)
        random.seed(0), np.random.seed(0), env.reset(seed=3)
        for step in range(30):
            if solves and step == 4:
                rs.solve(env, gamma=0.9)
            if any(env.step(step % 4)[2:4]):
                env.reset()
        return diary.notes.draws, diary.notes.visits.tolist(), list(env.length_queue)

    assert play(solves=True) == play(solves=False)


def test_nothing_is_shown_or_recorded():
    frames = []

    class Shown(FrozenLakeEnv):
        def render(self):
            frames.append(self.s)

    shown = Shown("human", is_slippery=False)
    collected = gym.wrappers.RenderCollection(Shown("rgb_array", is_slippery=False))
    for env in (shown, collected):
        rs.solve(env, gamma=0.9)
    assert frames == []
    shown.reset(), collected.reset()
    assert frames == [0, 0]


@pytest.mark.filterwarnings("error")
def test_optima_are_those_of_solve_or_none():
    office, tasks = gym.make("rewardspec/Office-v0"), office_tasks()
    size = 108 * 4 * sum(task.num_states for task in tasks)
    expected = [0.9 ** (steps - 1) for steps in (15, 29, 29, 30)]
    assert optima(office, tasks, None, 0.9, size) == pytest.approx(expected)
    assert optima(office, tasks, None, 0.9, size - 1) is None
    for env in (gym.make("CartPole-v1"), Starts(lake(), 14), Diary(lake())):
        assert optima(env, [ERRAND], LABELS, 0.9, 10**6) is None
