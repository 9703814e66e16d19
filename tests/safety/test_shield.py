"""Shields, against a game that is solved by looking at every way to go on."""

import random
import sys
from functools import cache

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from support import cliff
from support.chains import Labelled
from support.lake import LABELS, errand, lake

import rewardspec as rs
from rewardspec.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::rewardspec.RewardWarning")

ANY_STEP = rs.compile("true", ignore=["paid-for-idling"])
# Each rule by hand: from what it remembers and a label, to what it then remembers, or `None`.
RULES = {
    "G !a": lambda memory, label: None if "a" in label else 0,
    "G(a -> X !b)": lambda memory, label: None if memory and "b" in label else int("a" in label),
    "!a W b": lambda memory, label: 1 if memory or "b" in label else None if "a" in label else 0,
    "G(a -> F[<=2] b)": lambda m, label: (
        0 if "b" in label else None if m == 2 else m + (m > 0 or "a" in label)
    ),
}


def world(*moves, labels, **settings):
    """`moves[obs][action]` lists the equally likely next observations."""
    table = [[[(1 / len(own), to) for to in own] for own in row] for row in moves]
    return Labelled(table, labels, **settings)


def can_keep(moves, labels, ends, rule):
    states = 3 * len(moves)  # A game that can be lost at all can be lost within so many steps.

    @cache
    def keeps(obs, memory, action, depth=states):
        for after in moves[obs][action]:
            if (later := rule(memory, labels[after])) is None:
                return False
            if (
                depth
                and after not in ends
                and not any(keeps(after, later, a, depth - 1) for a in range(3))
            ):
                return False
        return True

    return keeps


@pytest.mark.parametrize("formula", RULES)
def test_exactly_the_actions_that_can_lose_are_masked(formula):
    rng, rule, replaced = random.Random(formula), RULES[formula], 0
    for _ in range(30):
        moves = [[rng.sample(range(7), rng.choice([1, 2])) for _ in range(3)] for _ in range(7)]
        labels = [[name for name in "ab" if rng.random() < 0.35] for _ in moves]
        keeps, inner = can_keep(moves, labels, (6,), rule), world(*moves, labels=labels, ends=(6,))
        shield = rs.compile(formula, rng.choice(["ltlf", "safe", "ltl"]))
        if not any(keeps(0, 0, action) for action in range(3)):
            with pytest.raises(rs.SpecError, match="No policy can keep"):
                rs.wrap(inner, ANY_STEP, shield=shield)
            continue
        env, terminated = rs.wrap(inner, ANY_STEP, shield=shield), True
        assert inner.steps == 0
        for _ in range(40):
            if terminated:
                (obs, info), memory = env.reset(seed=rng.randrange(99)), 0
            expected = [keeps(obs["observation"], memory, action) for action in range(3)]
            assert info["action_mask"].tolist() == env.action_masks().tolist() == expected
            obs, _, terminated, _, info = env.step(sent := rng.randrange(3))
            assert info["action_replaced"] == (not expected[sent])
            assert info["shield_action"] == (sent if expected[sent] else expected.index(True))
            memory = rule(memory, labels[obs["observation"]])
            replaced += info["action_replaced"]
    assert replaced


def slide(length):
    """Action 1 starts a slide that ends on `a`, and action 0 stays."""
    rest = ([[min(n + 1, length)]] * 2 for n in range(1, length + 1))
    return [[0], [1]], *rest


@pytest.mark.parametrize("pay", ["every", "once", "end"])
def test_it_looks_many_steps_ahead_however_the_rule_is_paid(pay):
    inner, seen = world(*slide(60), labels=[""] * 60 + ["a"]), []
    task = rs.compile("true", value=lambda e: seen.append(e.action) or 0.0)
    env = rs.wrap(inner, task, shield=rs.compile("G !a", pay=pay))
    assert env.reset()[1]["action_mask"].tolist() == [1, 0]
    assert (env.step(1)[0], seen) == ({"observation": 0, "machine": 0}, [0])


def test_refusals_give_the_reason():
    doomed, rule = world(*slide(5), labels=[""] * 5 + ["a"], start=(0, 2)), rs.compile("G !a")
    vector = gym.vector.SyncVectorEnv([lambda: doomed])
    for env, settings, reason in [
        (doomed, {"shield": rule}, "`G !a` for certain. From the start 2, .* within 3 steps"),
        (doomed, {"shield": rs.compile("F a")}, "No step can break"),
        (doomed, {"shield": rs.compile("FG a", "ltl")}, "needs a guess"),
        (doomed, {"shield": "G !a"}, "is a machine"),
        (doomed, {"predict": print}, "Give its rule"),
        (vector, {"shield": rule}, "wrap each"),
        (gym.make("CartPole-v1"), {"shield": rule}, "needs a model.*predict="),
        (gym.make("Pendulum-v1"), {"shield": rule}, "Discrete actions"),
        (lake(), {"shield": rule}, "no info\\['labels'\\]"),
    ]:
        with pytest.raises(rs.SpecError, match=reason):
            rs.wrap(env, ANY_STEP, **settings)


def by_hand(place, value=1.0):
    return rs.from_edges([rs.Edge(0, 0, f"!{place}", value), rs.Edge(0, 1, place)], terminal=[1])


@pytest.mark.parametrize("first", [rs.compile("G !hole"), by_hand("hole")])
def test_a_sum_is_all_its_rules(first):
    env = rs.wrap(lake(), errand(), LABELS, shield=first + rs.compile("H !key", "pltl"))
    env.reset()
    assert env.step(2)[4]["action_mask"].tolist() == [1, 0, 0, 1]


@pytest.mark.parametrize(
    ("rule", "reason"),
    [
        (by_hand("hole") + by_hand("key"), "exactly one"),
        (by_hand("hole", 0), "exactly one"),
        (rs.compile("G !key") + rs.compile("!hole", "pltl"), "No step can break .* `!hole`"),
    ],
)
def test_no_part_of_a_rule_is_silently_dropped(rule, reason):
    with pytest.raises(rs.SpecError, match=reason):
        rs.wrap(lake(), errand(), LABELS, shield=rule)


def test_a_label_that_the_model_never_shows_is_warned_of():
    labels = {"cliff": lambda e: 36 < e.next_obs < 47}
    with pytest.warns(rs.RewardWarning, match="'cliff', which no transition"):
        rs.wrap(cliff.Falls(), ANY_STEP, labels, shield=rs.compile("G !cliff"))


def test_the_tasks_labels_may_remember_and_see_the_environments_own_mask():
    class Seen(list):
        def __call__(self, e):
            return self.append(e.info["action_mask"].tolist()) or False

        def reset(self):
            self.clear()

    taxi = gym.make(max(name for name in gym.registry if name.startswith("Taxi-v")))
    labels = {"seen": Seen(), "corner": lambda e: e.next_obs == 1}
    scaled = gym.wrappers.TransformReward(taxi, abs)
    env = rs.wrap(scaled, rs.compile("F seen"), labels, shield=rs.compile("G !corner"))
    env.reset(seed=0)
    obs, *_, info = env.step(0)
    own = taxi.unwrapped.action_mask(obs["observation"]).tolist()
    assert labels["seen"] == [own] == [info["env_action_mask"].tolist()]
    assert info["action_mask"].all()


def test_an_agent_is_not_run_under_another_shield_unawares(tmp_path):
    task, rule = errand(), rs.compile("G !hole")
    rs.train(lake(), task, LABELS, steps=50, shield=rule, predict=lambda *_: ()).save(
        tmp_path / "a"
    )
    with pytest.raises(rs.SpecError, match="its file does not keep"):
        rs.evaluate(lake(), rs.load_agent(tmp_path / "a"), LABELS)
    agent = rs.train(lake(), task, LABELS, steps=50, shield=rs.compile("!door W key"))
    with pytest.raises(rs.SpecError, match="observes the state"):
        rs.evaluate(rs.wrap(lake(), task, LABELS, shield=rule), agent)


def test_a_goal_in_the_rule_is_warned_of():
    with pytest.warns(rs.RewardWarning, match="does not make the agent reach"):
        rs.wrap(lake(), errand(), LABELS, shield=rs.compile("!hole U door"))


def test_a_step_that_the_model_rules_out_stops_the_episode():
    class Sideways(gym.Wrapper):
        def step(self, action):
            return self.env.step((action + 1) % 4)

    env = rs.wrap(Sideways(lake()), errand(), LABELS, shield=rs.compile("G !hole"))
    env.reset()
    with pytest.raises(rs.SpecError, match=r"trusted: action 0 led from 0 to 4.*Sideways"):
        env.step(0)


def test_it_is_an_ordinary_environment_for_maskable_ppo():
    from sb3_contrib import MaskablePPO

    inner, rule = cliff.Falls(), rs.compile("G !cliff")
    for task in (rs.compile("F goal", pay="once"), rs.compile("FG goal", "ltl")):
        env, replaced = rs.wrap(inner, task, cliff.LABELS, shield=rule), []
        model = MaskablePPO("MultiInputPolicy", env, n_steps=128, n_epochs=1, seed=0)
        model.learn(
            256, lambda local, _, r=replaced: r.append(local["infos"][0]["action_replaced"]) or True
        )
        rs.evaluate(env, model, episodes=1, max_episode_steps=20)
        assert (inner.falls, set(replaced)) == ([], {False})
    check_env(
        rs.wrap(lake(), errand(), LABELS, shield=rs.compile("G !hole & (!door W key)")),
        skip_render_check=True,
    )


@pytest.mark.parametrize(("method", "steps"), [("qrm", 100_000), ("rmax", 20_000)])
def test_training_on_the_slippery_cliff_never_falls_and_finds_the_best_safe_policy(method, steps):
    env, task, rule = cliff.Falls(), rs.compile("F goal", pay="once"), rs.compile("G !cliff")
    agent = rs.train(env, task, cliff.LABELS, method=method, steps=steps, gamma=0.99, shield=rule)
    best = rs.solve(cliff.safe_table(env), task, cliff.LABELS, gamma=0.99)
    assert rs.evaluate(env, agent, cliff.LABELS, episodes=20).success == 1
    assert env.falls == []
    exact = rs.solve(env.env, task, cliff.LABELS, gamma=0.99)
    assert exact.evaluate(agent.act) == pytest.approx(best.value, rel=0.02)
    assert rs.satisfaction(env.env, rule, cliff.LABELS, policy=agent) == 1


def test_an_agent_sees_what_its_rule_remembers(tmp_path):
    """The key is on the left and the door on the right, so cell 1 needs both actions."""
    env = world([[0], [1]], [[0], [2]], [[1], [2]], labels=[["key"], [], ["door"]], start=1)
    task, rule = rs.compile("F door", pay="once"), rs.compile("!door W key")
    rs.train(env, task, steps=500, shield=rule).save(tmp_path / "agent")
    agent, wrapped = rs.load_agent(tmp_path / "agent"), rs.wrap(env, task, shield=rule)
    assert agent.shield == rule
    assert [rs.evaluate(each, agent, episodes=1).steps for each in (env, wrapped)] == [3, 3]
    assert wrapped.reset()[0]["shield"] != wrapped.step(0)[0]["shield"]
    with pytest.warns(rs.RewardWarning, match="info=info"):
        agent.act(1, 0)


class Wall(gym.Env):
    """A point on a line, with no model. The goal lies just short of a wall."""

    observation_space, action_space = gym.spaces.Box(-9, 9), gym.spaces.Discrete(3, start=-1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = np.zeros(1, np.float32)
        return self.x, {}

    def step(self, action):
        self.x = (self.x + action).clip(-9, 9).astype(np.float32)
        return self.x, 0.0, False, False, {"labels": {"x": self.x.item()}}


def test_without_a_model_it_looks_one_step_ahead():
    def reached(predict):
        env = rs.wrap(Wall(), ANY_STEP, shield=rs.compile("G x < 4"), predict=predict)
        env.reset()
        return max(env.step(1)[0]["observation"].item() for _ in range(9))

    assert reached(lambda obs, action: {"x": obs.item() + action}) == 3
    assert reached(lambda obs, action: [{"x": obs.item() + action + slip} for slip in (0, 1)]) == 2
    with pytest.warns(rs.RewardWarning, match="broke the rule"):
        reached(lambda obs, action: {"x": 0})
    with pytest.raises(rs.SpecError, match="every action may break it"):
        reached(lambda obs, action: {"x": 5})
    with pytest.raises(rs.SpecError, match="from predict"):
        reached(lambda obs, action: "x")


def test_the_commands(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(
        "labels = {'door': lambda e: e.next_obs == 15, 'edge': lambda e: e.next_obs == 4}"
    )
    world = [
        "--env",
        "FrozenLake-v1",
        "--env-arg",
        "is_slippery=false",
        "--labels",
        "mine.py:labels",
    ]

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["rewardspec", *arguments, *world])
        with pytest.raises(SystemExit, match="0"):
            main()
        return capsys.readouterr().out

    assert "success 100%" in run(
        "train", "GF door", "-l", "ltl", "--shield", "G !edge", "--steps", "3000"
    )
    assert "laps" in run("evaluate", "trained", "--episodes", "2")
    assert (
        run("satisfaction", "F edge", "--policy", "trained")
        == "best:   1.000000\npolicy: 0.000000\n"
    )
