"""Label objects that remember their episode, and the warnings about labels."""

import warnings
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from support.line_world import LABELS, LEFT, RIGHT, Line, play

import rewardspec as rs

RECORDS = rs.compile("record", "pltl", ignore=["reward-cycle"])


class NewRecord:
    """Whether the cell is the highest of the episode so far; for one cell or a batch."""

    def reset(self):
        self.best = 3

    def __call__(self, experience):
        is_new = experience.next_obs > self.best
        self.best = np.maximum(self.best, experience.next_obs)
        return is_new


class NewRecordByRow(NewRecord):
    best = 3

    def reset(self, rows=None):
        self.best = 3 if rows is None else np.where(rows, 3, self.best)


class AllLabels(NewRecord):
    def __call__(self, experience):
        return {"record": super().__call__(experience)}


@pytest.mark.parametrize("labels", [{"record": NewRecord()}, AllLabels()])
def test_equal_episodes_get_equal_rewards(labels):
    env = rs.wrap(Line(), RECORDS, labels)
    for _ in range(2):
        assert [step[1] for step in play(env, [RIGHT, LEFT, RIGHT, RIGHT])] == [1, 0, 0, 1]


def limited_lines(mode):
    makers = [lambda n=n: gym.wrappers.TimeLimit(Line(), n) for n in (3, 4, 7)]
    return makers, SyncVectorEnv(makers, autoreset_mode=mode)


@pytest.mark.filterwarnings("ignore::rewardspec.RewardWarning")
@pytest.mark.parametrize("mode", list(AutoresetMode))
@pytest.mark.parametrize("kind", [NewRecord, NewRecordByRow])
def test_each_row_is_as_if_wrapped_alone(kind, mode):
    task = RECORDS + rs.compile("F key", pay="end", value=5) + rs.compile("G !door", required=True)
    makers, lines = limited_lines(mode)
    together = rs.wrap(lines, task, {**LABELS, "record": kind()})
    alone = [rs.wrap(make(), task, {**LABELS, "record": kind()}) for make in makers]
    for env in (together, *alone):
        env.reset(seed=0)
    resting, paid = np.zeros(3, bool), set()
    for actions in np.random.default_rng(0).integers(2, size=(80, 3)):
        _, rewards, terminated, truncated, info = together.step(actions)
        for row in np.flatnonzero(~resting):
            _, *expected, own = alone[row].step(actions[row])
            assert [rewards[row], terminated[row], truncated[row]] == expected
            last = info["final_info"] if terminated[row] and "final_info" in info else info
            assert last["is_success"][row] == own["is_success"]
            for name, verdict in own["rewardspec"]["satisfied"].items():
                assert last["rewardspec"]["satisfied"][name][row] == verdict
            paid.update(own["rewardspec"]["rewards"])
            if terminated[row]:
                alone[row].reset()
        resting = terminated & (mode == AutoresetMode.NEXT_STEP)
        if mode == AutoresetMode.DISABLED and terminated.any():
            together.reset(options={"reset_mask": terminated})
    assert len(paid) == 3


def test_a_label_that_cannot_be_kept_apart_for_each_row_is_refused():
    def record(experience):
        return experience.next_obs > 3

    record.reset = lambda: None
    env = rs.wrap(limited_lines(AutoresetMode.NEXT_STEP)[1], RECORDS, {"record": record})
    with pytest.raises(rs.SpecError, match=r"reset\(self, rows=None\)"):
        play(env, [np.zeros(3, int)] * 5)


def test_one_label_object_in_two_environments_is_warned_of():
    labels = {"record": NewRecord()}
    one, other = (rs.wrap(Line(), RECORDS, labels) for _ in range(2))
    with warnings.catch_warnings(action="error"):
        play(one, [RIGHT])
        play(other, [RIGHT])
        one.reset()
    with pytest.warns(rs.RewardWarning, match="its own"):
        other.step(RIGHT)


def test_a_reset_that_is_not_the_labels_own_is_not_called():
    class Labelled(gym.Wrapper):
        def __call__(self, experience):
            return {"record"}

        def step(self, action):
            return *self.env.step(action)[:4], {"resets": self.resets}

        def reset(self, **keywords):
            self.resets = getattr(self, "resets", 0) + 1
            return self.env.reset(**keywords)

    env = Labelled(Line())
    assert play(rs.wrap(env, RECORDS, env), [LEFT])[0][4]["resets"] == 1
    for label in (NewRecord().__call__, partial(NewRecord())):
        with pytest.warns(rs.RewardWarning, match="NewRecord is not called"):
            rs.wrap(Line(), RECORDS, {"record": label})


def warnings_from(env, episodes, actions):
    with warnings.catch_warnings(record=True, action="always") as caught:
        for _ in range(episodes):
            play(env, actions)
    return [str(warning.message) for warning in caught]


@pytest.fixture(params=["single", "vector"])
def line(request):
    """An environment of one-step episodes, and the actions of one."""

    def make():
        return gym.wrappers.TimeLimit(Line(), 1)

    return (make(), [LEFT]) if request.param == "single" else (SyncVectorEnv([make]), [[LEFT]])


def test_labels_that_break_exclusive_are_warned_of_once(line):
    task = rs.compile("F(key & F door)", pay="once", exclusive=True)
    env = rs.wrap(line[0], task, {"key": LABELS["key"], "door": LABELS["key"]})
    (message,) = warnings_from(env, 3, line[1])
    assert "'door' and 'key' are true on one step" in message


def test_a_proposition_that_is_never_true_is_warned_of_once(line):
    env = rs.wrap(line[0], rs.compile("F(key & F door)", pay="once", exclusive=True), LABELS)
    assert warnings_from(env, 50, line[1]) == []
    (message,) = warnings_from(env, 200, line[1])
    assert "in 100 episodes: 'door'." in message
