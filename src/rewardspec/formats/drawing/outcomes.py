"""Whether an edge completes a task or fails it, which the one terminal state cannot tell."""

from rewardspec.automata.graph import FAR
from rewardspec.formats.guard_text import Move
from rewardspec.formats.prospects import Prospects
from rewardspec.machine import Fired, RewardMachine, end_rewards
from rewardspec.success import Success

SUCCESS, FAILURE, OVER = "success", "failure", "over"


class Outcomes:
    """Judges edges as `Success` judges episodes, taking the best way to each edge's source."""

    def __init__(self, machine: RewardMachine, prospects: Prospects) -> None:
        self._prospects, self._success = prospects, Success(machine)
        self._at_end = self._success.goals & end_rewards(machine)
        once = self._success.goals - self._at_end
        graph = prospects.keeping(once) if once else prospects.graph
        self._is_unspoilt = (graph.depth != FAR) & prospects.open[0, sorted(once)].all()

    def of(self, state: int, move: Move) -> str:
        """`FAILURE` if the edge loses a goal. Any other edge has an outcome if it ends the task."""
        (target, fired), goals, is_open = move, self._success.goals, self._prospects.open
        ends = target == self._prospects.terminal
        collected = fired if ends else fired - self._at_end
        if any(is_open[state, goal] > is_open[target, goal] for goal in goals - collected):
            return FAILURE
        if any(is_open[state, lap] > is_open[target, lap] for lap in self._success.laps):
            return FAILURE
        choices = sorted(self._success.choices)
        if is_open[state, choices].any() > (
            is_open[target, choices].any() or bool(self._success.choices & collected)
        ):
            return FAILURE
        if not ends:
            return ""
        if not (self._is_unspoilt[state] and self._at_end | self._success.standing <= fired):
            return FAILURE
        if aims := goals | self._success.choices:
            return SUCCESS if aims & fired else OVER
        return self._without_goals(state, fired)

    def _without_goals(self, state: int, fired: Fired) -> str:
        prospects = self._prospects
        gains = prospects.where(lambda reward: callable(reward.payment) or reward.constant > 0)
        if gains & fired or not self._success.needs_payment:
            return SUCCESS
        penalty = sum(prospects.rewards[index].constant for index in sorted(fired))
        is_costly = penalty < prospects.idle_penalty(state) - 1e-12
        return FAILURE if gains or is_costly else OVER
