"""Tasks: goals to reach in stages, with counts, deadlines and places to avoid on the way."""

from dataclasses import dataclass, field

from rewardspec.budget import check_limit, working_on
from rewardspec.languages.english import vocabulary as v
from rewardspec.languages.english.conditions import (
    accept_then_for_ever,
    accept_verb,
    avoided,
    joined,
    listed,
    refuse_command,
    sees_command,
)
from rewardspec.languages.english.words import Words

_IN_TOTAL = ("in total", "overall", "of|from the start")


@dataclass
class Stage:
    """Goals to reach in any order, after the stage before."""

    goals: list[str]
    text: str
    times: int = 1
    in_a_row: bool = False
    by_step: int | None = None
    more_steps: int | None = None


@dataclass
class Task:
    """What follows `reach`.

    Attributes:
        triggered: Whether it starts at a trigger or a scope, and not with the episode.
        invariants: What `while` and `without` ask for.
        resumed_at: Where a `Then` took it on into another sentence or line.
        has_stop: Whether there is a full stop inside it.
    """

    triggered: bool
    stages: list[Stage] = field(default_factory=list)
    invariants: list[str] = field(default_factory=list)
    resumed_at: int | None = None
    has_stop: bool = False

    def formula(self, ends: list[str]) -> str:
        """The task, done before any of `ends` holds."""
        holds = [f"!{end}" for end in ends]
        if self.triggered:  # a trigger that has been answered asks for nothing more
            return self._stages(holds + self.invariants)
        return self._stages(holds) + "".join(f" & G {place}" for place in self.invariants)

    def _stages(self, holds: list[str]) -> str:
        hold = joined(holds, "&") if holds else ""
        rest = ""
        for stage in reversed(self.stages):
            if stage.by_step and stage is self.stages[0] and stage.times == 1:
                # The first label is the result of step 1; a trigger's own label is step 0.
                bound, late = f"[{'<=' if self.triggered else '<'}{stage.by_step}]", ""
            else:
                bound = f"[<{stage.more_steps}]" if stage.more_steps else ""
                late = f" & O[<{stage.by_step}] start" if stage.by_step else ""
            with working_on("the formula that the sentence means"):
                each = (stage.times * (len(goal) + 2 * len(hold) + 16) for goal in stage.goals)
                check_limit("max_length", sum(each) + len(stage.goals) * len(rest))
            chains = [_visits(goal, stage, hold, bound, late + rest) for goal in stage.goals]
            formula = " & ".join(chains)
            rest = f" & X({formula})" if len(chains) > 1 else f" & X {formula}"
        return formula


def _visits(goal: str, stage: Stage, hold: str, bound: str, rest: str) -> str:
    """`goal` on so many steps, and on the last of them `rest`."""
    if not (hold or rest or stage.times > 1):
        return f"F{bound} {goal}"
    step = f"({hold} & {goal}" if hold else f"({goal}"
    opening, closing = (f"({hold} U{bound} {step}", "))") if hold else (f"F{bound}{step}", ")")
    again, closing_again = (step, ")") if stage.in_a_row else (opening, closing)
    repeats = stage.times - 1
    return opening + f" & X {again}" * repeats + rest + closing_again * repeats + closing


def read_task(words: Words, *, triggered: bool) -> Task:
    task = Task(triggered)
    _stage(words, task)
    while _accept_then(words, task):
        if not accept_verb(words, v.REACH):
            _refuse_other_command(words, task)
        _stage(words, task)
    read_invariants(words, task)
    if not (task.stages[-1].by_step or task.stages[-1].more_steps):
        _deadline(words, task)
    return task


def read_invariants(words: Words, task: Task) -> None:
    first = words.at
    while invariants := _invariants(words):
        task.invariants += invariants
    if words.at == first:
        return
    if task.has_stop:
        raise words.error(
            "This may cover the last goal or the whole task. For the whole episode, give it a "
            "sentence of its own, as in `avoid lava`; for one leg, write "
            "`after key, avoid lava until door`.",
            first,
        )
    with words.looking_ahead():
        if _accept_then(words, task):
            raise words.error(
                "'while' and 'without' cover the whole task, so they go after its last goal. "
                f"For one leg, add a sentence such as `avoid lava until {task.stages[-1].text}`.",
                first,
            )


def _invariants(words: Words) -> list[str]:
    first = words.at
    words.accept(", and|but", ",|and|but")
    if words.accept("without"):
        words.accept("ever")
        if not (accept_verb(words, v.REACHING) or words.token.lower().endswith("ing")):
            at, place = words.at, listed(words).texts[0]
            readings = {
                f"without touching {words.text(at)}": "for every step",
                f"reach (goal and not {place})": "for the step of the goal",
            }
            raise words.ambiguous("This 'without' has two readings.", readings, at)
    else:
        words.accept("while|whilst")
        words.accept("always")
        if words.accept(*v.AVOIDING):
            accept_verb(words, v.REACHING)
        elif words.accept(*v.STAYING):
            return listed(words).items
        elif not (words.accept("not|never") and accept_verb(words, v.REACHING)):
            words.at = first
            return []
    return [f"!{place}" for place in avoided(words)]


def _accept_then(words: Words, task: Task) -> bool:
    first = words.at
    with words.looking_ahead():
        if accept_then_for_ever(words):
            return False
    resumed = not task.triggered and (words.accept(".") or words.starts_line())
    words.accept(",")
    words.accept("and")
    if not words.accept(*v.THEN):
        words.at = first
        return False
    task.has_stop |= words.tokens[first].type == "STOP"
    if resumed and task.resumed_at is None:
        task.resumed_at = words.at - 1
    words.accept(",")
    return True


def _refuse_other_command(words: Words, task: Task) -> None:
    refuse_command(words)
    if sees_command(words):
        raise words.error(
            "After 'then' comes a goal to reach. For a rule that starts there, add a sentence "
            f"such as `after {task.stages[-1].text}, avoid lava`."
        )


def _stage(words: Words, task: Task) -> None:
    first = words.at
    goals = listed(words)
    if len(goals.items) == 1:
        task.stages.append(Stage(goals.items, goals.texts[0]))
    elif words.accept_after_comma("at the same time", "simultaneously", "at once"):
        task.stages.append(Stage([goals.together], goals.bracketed))
    elif words.accept_after_comma("in any|either order"):
        task.stages.append(Stage(goals.items, goals.texts[-1]))
    elif words.accept_after_comma("in order|sequence", "in that|this order"):
        # No count may follow: it could be meant for the last goal or for all of them.
        task.stages += map(Stage, ([item] for item in goals.items), goals.texts)
        _deadline(words, task)
        return
    else:
        typed = words.text(first)
        readings = {
            f"reach {typed} in any order": "for each at some time",
            f"reach {typed} in that order": "for one after another",
            f"reach {typed} at the same time": "for all on one step",
        }
        raise words.ambiguous("Say how these goals combine.", readings, first)
    if not words.starts_line() and len(task.stages) == 1:
        _accept_first(words, task)
    _count(words, task.stages[-1])
    _deadline(words, task)


def _accept_first(words: Words, task: Task) -> None:
    """`reach a first` says nothing more only where a `then` follows."""
    with words.looking_ahead():
        is_filler = words.accept("first") and _accept_then(words, task)
    words.at += is_filler


def _count(words: Words, stage: Stage) -> None:
    at_least = words.accept("at least")
    if words.accept("twice"):
        stage.times = 2
    elif at_least and words.accept("once"):
        return
    elif at_least or (words.sees_number() and not words.starts_line()):
        stage.times = words.number()
        words.expect("times|time")
    stage.in_a_row = stage.times > 1 and words.accept("in a row")


def _deadline(words: Words, task: Task) -> None:
    *earlier, stage = task.stages
    first = words.at
    if not words.accept_after_comma("within", "in at most"):
        return
    steps = words.number()
    more = words.accept("more")
    words.expect(*v.STEPS)
    if more and not (earlier and len(earlier[-1].goals) == 1 and stage.times == 1):
        problem = "'more steps' counts from one single goal to the next. Write 'steps in total'."
        raise words.error(problem, first)
    if more:
        stage.more_steps = steps
        return
    if task.triggered and (earlier or stage.times > 1):
        problem = "After a trigger or a scope, a later goal takes 'within N more steps'."
        raise words.error(problem, first)
    if (task.triggered or not words.accept(*_IN_TOTAL)) and earlier:
        readings = {
            f"within {steps} more steps": "to count from the goal before",
            f"within {steps} steps in total": "to count from the start of the episode",
        }
        raise words.ambiguous("Say when this deadline starts.", readings, first)
    if words.never_ends and (earlier or stage.times > 1):
        problem = "Beside a goal that never ends, a later goal takes 'within N more steps'."
        raise words.error(problem, first)
    stage.by_step = steps
