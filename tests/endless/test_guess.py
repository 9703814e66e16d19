"""The guess in wrapped environments and in the learners, and laps in an evaluation."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env
from support.chains import Labelled

import rewardspec as rs
from rewardspec.agents.universal.guesses import guessing_states, with_guesses_made

pytestmark = pytest.mark.filterwarnings("ignore::rewardspec.RewardWarning")

STAY, PATROL = rs.compile("FG a", "ltl"), rs.compile("GF a & GF b & G !c", "ltl")


def passage():
    """Action 1 goes on, and 0 back. The first `a` cannot be kept, so a guess there is wrong."""
    moves = [[0, 1], [0, 2], [1, 3], [2, 3]]
    return Labelled([[[(1, to)] for to in row] for row in moves], ["b", "a", "", "a"])


class Recorder(gym.Env):
    observation_space = spaces.Discrete(1)

    def __init__(self, actions):
        self.action_space, self.taken = actions, []

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        self.taken.append(action)
        return 0, 0.0, False, False, {"labels": {"a", "guess"}}


def test_the_guess_rides_on_the_action_and_labels_never_see_it():
    inner, seen = passage(), []
    env = rs.wrap(inner, STAY, lambda e: seen.append(e.action) or e.info["labels"])
    assert env.action_space == spaces.Discrete(4)
    env.reset()
    assert [env.step(action)[1] for action in (1, 1, 3, 1, 3)] == [0, 0, 1, 1, 1]
    assert (inner.steps, seen) == (5, [1] * 5)
    _, _, terminated, _, info = env.step(0)
    assert (terminated, info["is_success"]) == (True, False)
    check_env(rs.wrap(passage(), STAY), skip_render_check=True)


@pytest.mark.parametrize(
    "space",
    [
        spaces.Discrete(3, start=-1),
        spaces.Box(-2, 2, (2, 2)),
        spaces.Box(0, 5, (2,), np.int32),
        spaces.MultiDiscrete([2, 3], start=[1, 1]),
        spaces.MultiBinary(2),
        spaces.Tuple([spaces.Discrete(2), spaces.Box(0, 1)]),
        spaces.Dict(push=spaces.Box(0, 1)),
    ],
)
def test_any_space_of_actions_takes_a_guess_singly_and_in_a_vector(space):
    single = rs.wrap(Recorder(space), STAY)
    vector = rs.wrap(gym.vector.SyncVectorEnv([lambda: Recorder(space)] * 20), STAY)
    assert vector.single_action_space == single.action_space
    vector.reset()
    vector.action_space.seed(0)
    _, rewards, *_ = vector.step(actions := vector.action_space.sample())
    assert set(rewards) == {0, 1}
    for action, reward in zip(
        gym.vector.utils.iterate(vector.action_space, actions), rewards, strict=True
    ):
        single.reset()
        assert single.step(action)[1] == reward
    taken = [*single.unwrapped.taken, *(each.taken[0] for each in vector.unwrapped.envs)]
    assert all(map(space.contains, taken))


def test_a_step_function_takes_the_guess_in_its_label():
    step = rs.step_function(STAY)
    assert step.propositions == ("a", "guess")
    assert step(0, {"a": True, "guess": np.array([False, True])}).reward.tolist() == [0, 1]
    both = rs.step_function([PATROL, STAY])
    label = {"a": True, "b": False, "c": False, "guess": True}
    assert both(0, label, task=np.array([0, 1])).reward.tolist() == [0, 1]


def test_what_has_no_place_for_a_guess_says_so():
    log = [{"observations": [0, 1], "actions": [1]}]
    for attempt in (
        lambda: rs.wrap(passage(), [STAY]),
        lambda: rs.relabel(STAY, log, lambda e: ()),
    ):
        with pytest.raises(rs.SpecError, match="no place for the guess"):
            attempt()


@pytest.mark.parametrize(
    ("method", "settings"),
    [
        *((name, {}) for name in ("ql", "qrm", "crm", "rmax")),
        ("qrm", {"replay": False}),
        ("deep-qrm", {"hidden": (16,), "warm_up": 100}),
    ],
)
def test_each_learner_waits_for_the_right_time_to_guess(tmp_path, method, settings):
    env = gym.wrappers.TimeLimit(passage(), 12)
    agent = rs.train(env, STAY, method=method, steps=2000, evaluate_every=1000, **settings)
    agent.save(tmp_path / "agent")
    for each in (agent, rs.load_agent(tmp_path / "agent")):
        for where in (env, rs.wrap(env, STAY)):
            result = rs.evaluate(where, each, episodes=2)
            assert (result.success, result.laps) == (1, 10)
    assert agent.curve.success[-1, 0] == 1


def test_stepping_learns_as_the_tables_do_and_evaluating_changes_nothing():
    def values(env, **settings):
        agent = rs.train(env, STAY, steps=3000, **settings)
        return [agent.value(obs, q) for obs in range(4) for q in range(3)]

    assert (
        values(passage()) == values(gym.Wrapper(passage())) == values(passage(), evaluate_every=700)
    )


@pytest.mark.parametrize("method", ["qrm", "lpopl", "rmax"])
def test_tasks_that_guess_learn_beside_those_that_do_not(method):
    tasks = [rs.compile("F(a & F b)", pay="once"), STAY, rs.compile("GF a & GF b", "ltl")]
    agent = rs.train(env := gym.wrappers.TimeLimit(passage(), 12), tasks, method=method, steps=3000)
    results = [rs.evaluate(env, agent, task=task, episodes=1) for task in range(3)]
    assert [(r.success, r.laps) for r in results] == [(1, None), (1, 10), (1, 6)]
    assert agent.value(0, 0) == pytest.approx(0.9)


def test_a_model_plans_a_later_task_that_guesses():
    agent = rs.train(passage(), rs.compile("F a", pay="once"), method="rmax", steps=200)
    task = agent.add_task(STAY)
    assert rs.evaluate(passage(), agent, task=task, episodes=1, max_episode_steps=12).laps == 10


def test_an_evaluation_counts_laps_and_says_what_was_broken_or_stalled():
    ring = Labelled(
        [[[(1, (n + 1) % 3)], [(1, n)], [(1, 3)]] for n in range(4)], ["", "a", "b", "c"]
    )
    env = rs.wrap(gym.wrappers.TimeLimit(ring, 30), PATROL)

    def run(*actions):
        return rs.evaluate(
            env, lambda obs: actions[min(ring.steps % 30, len(actions) - 1)], episodes=1
        )

    steady, stalled, idle = run(0), run(0, 0, 1), run(1)
    assert (steady.success, steady.laps, len(steady.notes)) == (1, 10, 1)
    assert "laps    10" in str(steady)
    assert (stalled.success, stalled.laps) == (1, 1)
    assert "no lap in the second half" in stalled.notes[1]
    assert (idle.unfinished, idle.laps) == (1, 0)
    broken = run(0, 0, 2)
    assert (broken.failure, broken.stops[0].reason) == (1, "broke `G !c` on {c}")


def test_success_is_the_same_in_a_vector_and_in_a_log():
    def make():
        return Labelled(
            [[[(1, 1)], [(1, 2)]], [[(1, 3)], [(1, 2)]], *[[[(1, 3)]] * 2] * 2],
            ["", "a", "a", ""],
            ends=(2, 3),
        )

    task, plans = rs.compile("GF a", "ltl"), np.array([[0, 0], [0, 1]])
    vector = rs.wrap(gym.vector.SyncVectorEnv([make, make]), task)
    vector.reset()
    assert [vector.step(actions)[4]["is_success"].tolist() for actions in plans] == [
        [True, True],
        [False, True],
    ]
    logs = [
        {"observations": [0, 1, end], "actions": [0, 0], "terminations": [0, 1]} for end in (3, 2)
    ]
    results = rs.relabel(task, logs, {"a": lambda e: e.next_obs < 3})
    assert [result.is_success for result in results] == [False, True]


def test_the_counterfactual_buffer_replays_the_guess():
    from stable_baselines3 import DQN

    from rewardspec.sb3 import CounterfactualReplayBuffer

    env = rs.wrap(gym.wrappers.TimeLimit(passage(), 12), STAY + rs.compile("b", "pltl", cost=True))
    model = DQN("MultiInputPolicy", env, replay_buffer_class=CounterfactualReplayBuffer, seed=0)
    batch = model.learn(90).replay_buffer.sample(500)
    waiting = (batch.observations["machine"] == 0).ravel()
    guesses_on_a = (batch.actions > 1) & (batch.next_observations["observation"] % 2 == 1)
    assert (batch.rewards[waiting] == guesses_on_a[waiting]).all()
    assert guesses_on_a[waiting].any()


@pytest.mark.parametrize(
    ("formula", "trace", "guessed_at"),
    [
        ("FG a", [set(), {"a"}, {"a"}], 1),
        ("FG a & F(b & F c)", [{"a"}, {"b"}, {"a"}, {"c"}, {"a"}], 4),
        ("FG !c & GF a & GF b", [{"c"}, {"a"}, {"b"}], 1),
    ],
)
def test_the_universal_agent_guesses_once_the_worlds_labels_allow_laps(formula, trace, guessed_at):
    """No two labels hold together here, so `a` for good would rule out `b` and `c`."""
    machine, labels = rs.compile(formula, "ltl"), list(map(frozenset, ["", "a", "b", "c"]))
    guessing = guessing_states(machine, labels)
    made, q, first = with_guesses_made(machine, guessing), machine.initial, None
    for time, label in enumerate(trace):
        step = machine.step(q, label | ({"guess"} if guessing[q] else set()))
        assert made.step(q, label) == step
        first = time if first is None and step != machine.step(q, label) else first
        q = step[0]
    assert (first, step[1], made.guesses) == (guessed_at, 1, False)
