"""Q-learning on the product, QRM, LPOPL, CRM and HRM: one loop, over tables that grow."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from rewardspec.agents.run import Settings, TrainingRun, settings_of
from rewardspec.agents.tabular.agent import TableAgent, by_task
from rewardspec.agents.tabular.exploration import TRIES, random_state
from rewardspec.agents.tabular.greedy import GreedyScores, greedy_policy
from rewardspec.agents.tabular.hrm import hrm, options_of
from rewardspec.agents.tabular.laps import AllSteps
from rewardspec.agents.tabular.loop import EPISODE_OVER, RUN, STEP, QLearner, Update, loop_with
from rewardspec.agents.tabular.memory import grown, require_memory
from rewardspec.agents.tabular.methods import Table, crm, lpopl_states, q_learning, qrm
from rewardspec.agents.tabular.observations import declared_observations
from rewardspec.agents.tabular.world import NumberedWorld, below_one
from rewardspec.arguments import finite, fraction, one_of
from rewardspec.arrays import Floats
from rewardspec.product.guess import labelled
from rewardspec.product.laps import Laps
from rewardspec.product.task_states import Moves, TaskStates

_LONGEST_REPLAY = 1000
_MOST_PATIENCE = 30
_LOGGED_AT_ONCE, _FIRST_FULL_REPLAY = 2**16, 2**10


class Method(NamedTuple):
    """A tabular method.

    Attributes:
        counterfactual: Whether states other than the episode's own learn from a step.
        selective: Whether only those do that can be current at the observation.
        alike: From the tasks, which of their states are to be one.
        options: From the states, the number of actions and γ, the options to act through.
    """

    update: Update
    counterfactual: bool = True
    selective: bool = False
    alike: Callable[..., Any] = lambda *_: None
    options: Callable[..., Any] = lambda *_: None


_METHODS = {
    "ql": Method(q_learning, counterfactual=False),
    "qrm": Method(qrm),
    "lpopl": Method(qrm, alike=lpopl_states),
    "crm": Method(crm, selective=True),
    "hrm": Method(hrm, options=options_of),
}


@dataclass
class QSettings(Settings):
    epsilon: float = 0.1
    explore: float = 0.5
    replay: bool = True
    step_size: float | None = None
    initial_q: float | None = None
    ties: Literal["least tried", "first"] = "least tried"
    preset: Literal["paper"] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.epsilon = fraction(self.epsilon, "epsilon")
        self.explore = fraction(self.explore, "explore")
        if self.step_size is not None:
            self.step_size = fraction(self.step_size, "step_size", may_be_zero=False)
        if self.initial_q is not None:
            self.initial_q = finite(self.initial_q, "initial_q")
        one_of(self.replay, "replay", (True, False))
        one_of(self.ties, "ties", ("least tried", "first"))
        one_of(self.preset, "preset", ("paper", None))


_PAPER = {
    "explore": 0.0,
    "replay": False,
    "step_size": 1.0,
    "initial_q": 1.0,
    "ties": "first",
    "max_episode_steps": 1000,
}


def learn(run: TrainingRun, **given: Any) -> TableAgent:
    preset = _PAPER if given.get("preset") == "paper" else {}
    settings, method = settings_of(QSettings, run.method, preset | given), _METHODS[run.method]
    world = NumberedWorld(run, settings)
    # States with the same left to pay may differ in margins, or in whether the episode goes on.
    alike = None if run.env_reward or run.variables else method.alike(run.tasks)
    states = TaskStates(run.tasks, run.shaping, alike, run.env_reward)
    tables = _GrowingTables(run, world, states, method, settings)
    scores = GreedyScores(run, world, states, settings)
    advance = (_in_tables if world.tables else _through_step)(run, world, tables, method.update)

    for start, stop in run.stretches():
        tables.train(advance, start, stop)
        if run.is_evaluated(stop):
            scores.note(stop, tables.values(), tables.learner.table.options)

    learner, table, known = tables.learner, tables.learner.table, len(world.observations)
    run.seen.update(*(true for true, label in tables.labels.items() if learner.occurred[label]))
    actions, values = greedy_policy(tables.values()[:known], table.options, states)
    values += table.potential[:known]
    values[~learner.visited[:known]] = np.nan
    policies = by_task(actions, values, states.of_task)
    return run.finish(TableAgent(run.tasks, world.observations, world.actions, policies))


def _through_step(
    run: TrainingRun, world: NumberedWorld, tables: "_GrowingTables", update: Update
) -> Callable[[int], None]:
    (begin, observe, _), states, action = loop_with(update), tables.states, EPISODE_OVER
    variables = states.variables

    def advance(steps: int) -> None:
        nonlocal action
        for _ in range(steps):
            if action == EPISODE_OVER:
                obs = world.reset()
                values = run.labeller.measure_start(world.obs, world.info, variables)
                tables.admit(obs, world.obs, values=values, mask=world.mask)
                action = begin(tables.learner, obs)
            experience, obs, terminated, truncated = world.step(action)
            true, values = run.labeller.measure(experience, variables)
            if states.pays_at_end:
                is_cut = tables.learner.run[0]["length"] + 1 >= world.max_episode_steps
                true = states.marked(true, terminated or truncated or is_cut)
            label = tables.label(true)
            tables.admit(obs, experience.next_obs, terminated, values, world.mask)
            if states.functions:
                now = tables.learner.run[0]
                only = None if now["counterfactual"] else now["state"]
                amounts = states.amounts(true, experience, only, world.reward)
                tables.learner.table.amounts[now["remembered"]] = amounts
            action = observe(tables.learner, obs, label, terminated, truncated)

    return advance


def _in_tables(
    run: TrainingRun, world: NumberedWorld, tables: "_GrowingTables", update: Update
) -> Callable[[int], None]:
    """Training that never leaves compiled code."""
    assert world.tables
    outcomes, random = world.tables, random_state(run.seed, 2)
    tables.make_room(len(outcomes.start))
    goes_on = np.diff(outcomes.start, prepend=0) > 0
    goes_on[outcomes.next_obs[~outcomes.terminated]] = True
    for obs, is_live in enumerate(goes_on.tolist()):
        tables.admit(world.observations.number(obs), obs, terminated=not is_live)
    usual, last = (
        np.array(
            [tables.label(tables.states.marked(true, is_last)) for true in world.labels], np.uint32
        )[outcomes.label]
        for is_last in (False, True)
    )
    outcomes = outcomes._replace(label=np.where(outcomes.terminated, last, usual))
    run_steps = loop_with(update)[2]
    return lambda steps: run_steps(tables.learner, outcomes, last, random, steps)


class _GrowingTables:
    """A `QLearner`, replaced by a larger one when new observations or labels need room."""

    def __init__(
        self,
        run: TrainingRun,
        world: NumberedWorld,
        states: TaskStates,
        method: Method,
        settings: QSettings,
    ) -> None:
        self.states, self._max_memory = states, settings.max_memory
        self.labels: dict[frozenset[str], int] = {}
        self._with_extra: set[int] = set()
        self._guesses, self._masked = range(1 + run.guesses), set[int]()

        gamma, actions, size = below_one(run.gamma), world.choices, states.end + 1
        options, owners = method.options(states, actions, gamma), np.arange(size)
        if options:
            owners = np.repeat(owners, np.diff(options.first))
        self._idle = self._initial = states.idle_values(gamma)[owners]
        self.laps = None if options else Laps.of(states, gamma)
        replays_all = settings.replay and method.counterfactual
        self._all_steps = AllSteps(self.laps) if self.laps and replays_all else None
        if self.laps:
            # With a discount so near to 1, a value that is too high would take for ever to fall.
            self._initial = np.where(self.laps.states, 0.0, self._idle)
        if settings.initial_q is not None:
            self._initial = np.where(owners == states.end, 0.0, settings.initial_q)

        counted = 1 if method.counterfactual else size
        selected = size if method.selective else 0
        per_action = (
            8 * len(owners) * (2 if options else 1) + TRIES.itemsize * counted + 4 * selected
        )
        self._first_updates = np.inf if settings.step_size else 0  # A given step size is kept.
        self._bytes_each = actions * per_action + 32 * size
        declared = declared_observations(run.env.observation_space)
        require_memory(declared, "observations", self._bytes_each, settings.max_memory)

        amounts = np.zeros((_LONGEST_REPLAY, len(states.functions)))
        self.learner = QLearner(
            Table(
                q=np.zeros((0, actions, len(owners))),
                options=options,
                potential=np.zeros((0, size)),
                moves=states.moves_of([frozenset()]),
                amounts=amounts if states.functions else None,
                best=np.zeros(len(owners)),
                possible=np.zeros((0, selected), bool),
                updates=np.zeros((0, actions, selected), np.float32),
                gamma=gamma,
                discount=states.discount if states.discount > run.gamma else gamma,
                laps=self.laps and self.laps.on_each([frozenset()]),
            ),
            tries=np.zeros((0, counted, len(world.actions)), TRIES),
            history=np.zeros(_LONGEST_REPLAY, STEP),
            log=np.zeros(_LOGGED_AT_ONCE if self._all_steps else 0, STEP),
            visited=np.zeros(0, bool),
            occurred=np.zeros(1, bool),
            starts=states.starts,
            run=np.zeros(1, RUN),
        )
        # A long horizon needs large steps for longer. Replay uses each sample twice.
        patience = min((1 - gamma) ** -0.5, _MOST_PATIENCE)
        for name, value in {
            "random": random_state(run.seed, 1),
            "epsilon": settings.epsilon,
            "explore": settings.explore,
            "exploring_credit": settings.explore,
            "step_size": settings.step_size or 0,
            "patience": patience if settings.replay else 2 * patience,
            "max_episode_steps": world.max_episode_steps,
            "actions": len(world.actions),
            "cuts_stale": self.laps is not None and self.laps.are_all,
            "replay": settings.replay,
            "first_on_ties": settings.ties == "first",
            "counterfactual": method.counterfactual,
            "action": EPISODE_OVER,
        }.items():
            self.learner.run[name] = value

    def train(self, advance: Callable[[int], None], done: int, until: int) -> None:
        """For goals that never end, all the steps are replayed each time their number doubles."""
        if self._all_steps is None:
            return advance(until - done)
        while done < until:
            due = max(2 ** done.bit_length(), _FIRST_FULL_REPLAY)
            steps = min(until, due, done + _LOGGED_AT_ONCE) - done
            advance(steps)
            self._all_steps.add(self.learner.log[:steps])
            self.learner.run["logged"], done = 0, done + steps
            if done == due:
                q, settled = self.learner.table.q, self.values()
                np.copyto(q, settled, where=np.isfinite(settled) & np.isfinite(q))

    def values(self) -> Floats:
        """Those that the greedy policy goes by. To ask changes nothing in the training."""
        table = self.learner.table
        if self._all_steps is None:
            return table.q
        return self._all_steps.settled(table, self.labels, self.learner.tries.shape[-1])

    def admit(
        self, number: int, obs: Any, terminated: bool = False, values: Any = (), mask: Any = None
    ) -> None:
        """Make room for an observation, and fix its potential and mask when first needed."""
        if number == len(self.learner.visited):
            self.make_room(self._next_length(number, "observations", self._bytes_each))
        if mask is not None and number not in self._masked:
            self._masked.add(number)
            self.learner.table.q[number, ~np.tile(mask, len(self._guesses))] = -np.inf
            self.learner.tries["wear"][number, :, ~mask] = np.inf
        if self.states.frame_size and not terminated and number not in self._with_extra:
            self._with_extra.add(number)
            extra = self.states.extra(obs, values)
            self.learner.table.potential[number] = self.states.potential_with(extra)

    def label(self, true: frozenset[str]) -> int:
        """The number of a label, whose moves are worked out when it is first seen."""
        if true not in self.labels:
            first = self.labels[true] = len(self.labels) * len(self._guesses)
            for guess in self._guesses:
                self._fill(first + guess, labelled(true, guess))
        return self.labels[true]

    def _fill(self, label: int, true: frozenset[str]) -> None:
        if label == len(self.learner.occurred):
            self._add_labels()
        table = self.learner.table
        rows = [*self.states.moves(true), *(self.laps.on(true) if self.laps else ())]
        for part, row in zip([*table.moves, *(table.laps or ())], rows, strict=True):
            part[label] = row

    def make_room(self, length: int) -> None:
        """Lengthen the tables to this many observations."""
        learner, table, options = self.learner, self.learner.table, self.learner.table.options
        table = table._replace(
            q=grown(table.q, length, self._initial),
            potential=grown(table.potential, length, self.states.potential),
            possible=grown(table.possible, length),
            updates=grown(table.updates, length, self._first_updates),
            options=options
            and options._replace(control=grown(options.control, length, self._idle)),
        )
        tries, visited = grown(learner.tries, length), grown(learner.visited, length)
        self.learner = learner._replace(table=table, tries=tries, visited=visited)

    def _add_labels(self) -> None:
        table, occurred = self.learner.table, self.learner.occurred
        length = self._next_length(len(occurred), "labels", sum(t[0].nbytes for t in table.moves))
        moves = Moves._make(grown(part, length) for part in table.moves)
        laps = table.laps and table.laps._make(grown(part, length) for part in table.laps)
        self.learner = self.learner._replace(
            table=table._replace(moves=moves, laps=laps), occurred=grown(occurred, length)
        )

    def _next_length(self, length: int, what: str, bytes_each: int) -> int:
        require_memory(length + 1, what, bytes_each, self._max_memory)
        return min(length + length // 2 + 16, self._max_memory // bytes_each)
