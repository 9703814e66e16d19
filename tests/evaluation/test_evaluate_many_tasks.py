"""Where each episode has its own task, each is judged by that."""

import gymnasium as gym
import pytest
from support.line_world import LABELS, LEFT, Line

import rewardspec as rs

# Going left from cell 3 wins the first, loses the second, and never ends the third.
TASKS = [
    rs.compile("F key", pay="once", name="key", value=2),
    rs.compile("!pit U door", pay="once", name="safe"),
    rs.compile("F door", pay="once", name="door"),
]


def line(tasks=TASKS):
    return rs.wrap(gym.wrappers.TimeLimit(Line(), 6), tasks, LABELS)


def test_the_outcomes_are_those_of_the_tasks_that_were_drawn():
    drawn = []

    def draw(random):
        drawn.append(number := random.integers(3))
        return TASKS[number]

    env = line(draw)
    drawn.clear()
    result = rs.evaluate(env, lambda obs: LEFT, episodes=20, seed=2)
    shares = [drawn.count(number) / 20 for number in range(3)]
    assert [result.success, result.failure, result.unfinished] == shares
    assert result.rewards == {"key": 2 * shares[0], "safe": 0, "door": 0}
    for stop in result.stops:
        again = rs.evaluate(env, lambda obs: LEFT, episodes=1, seed=stop.seed)
        assert again.stops[0][1:] == stop[1:]


def test_an_agent_is_given_the_tasks_that_it_lacks():
    class Planner:
        tasks = (TASKS[2],)

        def add_task(self, machine):
            self.tasks += (machine,)
            return len(self.tasks) - 1

        def act(self, obs, q, task):
            assert (obs, q) == (env.unwrapped.cell, 0)
            return int("door" in self.tasks[task].propositions)

    env, agent = line(), Planner()
    assert rs.evaluate(env, agent, episodes=20, seed=2).success == 1
    assert (agent.tasks[0], len(agent.tasks)) == (TASKS[2], 3)
    with pytest.raises(rs.SpecError, match="leave task= out"):
        rs.evaluate(env, agent, task=1)
