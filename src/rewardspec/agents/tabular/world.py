"""An environment as a tabular learner sees it: numbered observations and actions."""

from typing import Any

from rewardspec.agents.actions import action_at, actions_of
from rewardspec.agents.run import Settings, TrainingRun
from rewardspec.agents.tabular.observations import ObservationNumbers, bounds_of
from rewardspec.product.environments import episode_limit, is_plain, snapshot
from rewardspec.product.tables import Outcomes, WorldTables
from rewardspec.rewards import Experience


class NumberedWorld:
    """Steps an environment. The first reset seeds it.

    Attributes:
        tables: The world's own, if to follow them is exactly to step it and label the step. Their
            probabilities are running sums, from which `draw` picks.
        choices: How many the learner has: the actions and, if a task guesses, each with the guess.
        mask: On the latest observation, which actions are allowed; `None` if there is no mask.
        reward: The environment's own, on the latest step.
        labels: The true propositions for each label of those tables.
    """

    def __init__(self, run: TrainingRun, settings: Settings) -> None:
        self._run, self._env, self._labeller = run, run.env, run.labeller
        self._seed: int | None = run.seed
        # Actions first: if they are refused, the deep learners would be no remedy either.
        self.actions = actions_of(run.env.action_space)
        self.observations = ObservationNumbers(bounds_of(run.observation_space))
        self.choices, self.mask = len(self.actions) * (1 + run.guesses), None
        self.max_episode_steps = episode_limit(run.env, settings.max_episode_steps)
        self.obs: Any = None
        self.info: dict[str, Any] = {}
        self.reward: Any = 0.0
        # A function of the user's may count, draw or look anywhere, so it is never tabulated.
        functions = any(callable(r.payment) for task in run.tasks for r in task.rewards)
        tables = getattr(run.env.unwrapped, "tables", None)
        needs_steps = functions or run.env_reward or run.variables or run.view
        is_exact = run.labels is None and not needs_steps and is_plain(run.env)
        tables = tables if is_exact and isinstance(tables, WorldTables) else None
        self.tables = _with_running_sums(tables.outcomes(run.env)) if tables else None
        self.labels = [run.labeller.true_in(label) for label in tables.labels] if tables else []

    def reset(self) -> int:
        self._run.between_episodes()
        obs, self.info = self._env.reset(seed=self._seed)
        self._labeller.reset()
        self.obs, self._seed = snapshot(obs), None
        return self._number(obs, self.info)

    def step(self, action_number: int) -> tuple[Experience, int, bool, bool]:
        """The step, the next observation's number, and whether it terminated, and was truncated."""
        action = action_at(self.actions, action_number % len(self.actions))
        next_obs, self.reward, terminated, truncated, info = self._env.step(action)
        experience = Experience(self.obs, action, snapshot(next_obs), info)
        self.obs = experience.next_obs
        number = self._number(next_obs, info, terminated or truncated)
        return experience, number, bool(terminated), bool(truncated)

    def _number(self, obs: Any, info: dict[str, Any], is_last: Any = False) -> int:
        if self._run.view:
            *_, self.mask = obs = self._run.see(obs, info, is_last)
        return self.observations.number(obs)


def _with_running_sums(tables: Outcomes) -> Outcomes:
    return tables._replace(start=tables.start.cumsum(), probability=tables.probability.cumsum(-1))


def below_one(gamma: float) -> float:
    """Undiscounted, to put a reward off ties with collecting it, so a policy might never arrive."""
    return min(gamma, 1 - 1e-6)
