"""The specifications under examples/."""

from pathlib import Path

import pytest

import rewardspec as rs
from rewardspec.languages import LANGUAGES
from rewardspec.worlds import night_tasks

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_one_task_gives_one_machine_in_every_language_that_can_state_it():
    rewards = rs.load(EXAMPLES / "one_task.toml").rewards
    assert {reward.language for reward in rewards} == set(LANGUAGES) - {"safe", "ltl"}
    first, *others = (rs.compile(reward.text, reward.language, pay="once") for reward in rewards)
    assert first.run([{"door"}, {"key"}, {"door"}, {"door"}]) == [0, 0, 1, 0]
    for machine in others:
        assert (rs.diff(first, machine), machine.num_states) == (None, 3), machine.rewards


@pytest.mark.parametrize(
    ("index", "name"), [(0, "e1_bridge"), (1, "e2_shelter"), (2, "e3_zombies")]
)
def test_the_papers_examples_are_the_night_worlds_tasks(index, name):
    machine = rs.load(EXAMPLES / f"{name}.toml")
    assert rs.diff(machine, night_tasks()[index]) is None
    assert rs.check(machine) == []
