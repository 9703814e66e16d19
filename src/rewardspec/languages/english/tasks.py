"""A task: goals to reach in stages, with counts, deadlines and places to avoid; and its formula."""

from dataclasses import dataclass, field

from rewardspec.budget import check_limit, working_on
from rewardspec.languages.english.conditions import joined
from rewardspec.languages.english.patterns import Stretch


@dataclass(eq=False)
class Stage:
    """Goals to reach in any order, after the stage before.

    Attributes:
        times: On how many steps each is to hold; with `apart`, in how many separate visits.
        most: The most visits that each may have, from the start of the task.
        holds: What must be true from the stage before until this one is done.
    """

    goals: list[str]
    text: str
    times: int = 1
    in_a_row: bool = False
    apart: bool = False
    most: int | None = None
    by_step: int | None = None
    more_steps: int | None = None
    holds: list[str] = field(default_factory=list)


@dataclass
class Task:
    """What follows `reach`.

    Attributes:
        triggered: Whether it starts at a trigger or a scope, and not with the episode.
        invariants: What `while` and `without` ask of the whole task.
        gates: Each goal that is allowed only after some event, and that event.
        resumed_at: Where a `Then` took it on into another sentence or line.
        has_stop: Whether there is a full stop inside it.
        is_any_time: Whether it says `eventually` or `at some point`, and so implies no order.
        is_trip: Whether its first verb is one of motion.
    """

    triggered: bool
    stages: list[Stage] = field(default_factory=list)
    invariants: list[str] = field(default_factory=list)
    gates: list[tuple[str, str]] = field(default_factory=list)
    resumed_at: int | None = None
    has_stop: bool = False
    is_any_time: bool = False
    is_trip: bool = False

    @property
    def goals(self) -> list[str]:
        return [goal for stage in self.stages for goal in stage.goals]

    @property
    def is_plain(self) -> bool:
        """Whether it is one goal and nothing else."""
        stage = self.stages[0]
        extras = (self.invariants, self.gates, stage.holds, stage.by_step, stage.most)
        return len(self.goals) == stage.times == 1 and not any(extras)

    def formula(self, ends: list[str], lifted: dict[str, str]) -> str:
        """The task, done before any of `ends` holds. `lifted` says what ends an invariant."""
        holds = [f"!{end}" for end in ends]
        stretch = Stretch(joined(ends, "|") if ends else None)
        rules = [stretch.unless(f"!{goal}", event) for goal, event in self.gates]
        for stage in self.stages:
            rules += [stretch.at_most(stage.most, goal) for goal in stage.goals if stage.most]
        if self.triggered:  # a trigger that has been answered asks for nothing more
            return " & ".join([self._stages(holds + self.invariants), *rules])
        kept = [Stretch().keeps(place, lifted) for place in self.invariants]
        return " & ".join([self._stages(holds), *kept, *rules])

    def _stages(self, holds: list[str]) -> str:
        rest = ""
        for stage in reversed(self.stages):
            own = list(dict.fromkeys(holds + stage.holds))
            hold = joined(own, "&") if own else ""
            if stage.by_step and stage is self.stages[0] and stage.times == 1:
                # The first label is the result of step 1; a trigger's own label is step 0.
                bound, late = f"[{'<=' if self.triggered else '<'}{stage.by_step}]", ""
            else:
                bound = f"[<{stage.more_steps}]" if stage.more_steps else ""
                late = f" & O[<{stage.by_step}] start" if stage.by_step else ""
            with working_on("the formula that the sentence means"):
                waits = stage.times * (1 + stage.apart)
                each = (waits * (len(goal) + 2 * len(hold) + 16) for goal in stage.goals)
                check_limit("max_length", sum(each) + len(stage.goals) * len(rest))
            chains = [_visits(goal, stage, hold, bound, late + rest) for goal in stage.goals]
            formula = " & ".join(chains)
            rest = f" & X({formula})" if len(chains) > 1 else f" & X {formula}"
        return formula


def _visits(goal: str, stage: Stage, hold: str, bound: str, rest: str) -> str:
    """`goal` so many times, and on the last of them `rest`."""
    if not (hold or rest or stage.times > 1):
        return f"F{bound} {goal}"

    def now(place: str) -> str:
        return f"({hold} & {place}" if hold else f"({place}"

    def wait(place: str) -> str:
        return f"({hold} U{bound} {now(place)}" if hold else f"F{bound}{now(place)}"

    closing = "))" if hold else ")"
    if stage.in_a_row:
        again, closing_again = f" & X {now(goal)}", ")"
    else:
        places = [f"!{goal}", goal] if stage.apart else [goal]
        again = "".join(f" & X {wait(place)}" for place in places)
        closing_again = closing * len(places)
    repeats = stage.times - 1
    return wait(goal) + again * repeats + rest + closing_again * repeats + closing
