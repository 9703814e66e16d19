"""The legs of a task as they were read, and what their words come to once all are known.

`avoiding b` lasts for the whole episode in `go to a avoiding b`, but not if `then b` follows.
"""

from dataclasses import dataclass, field

from rewardspec.languages.english.counts import Count
from rewardspec.languages.english.hazards import Hazards
from rewardspec.languages.english.patterns import Stretch
from rewardspec.languages.english.tasks import Stage, Task
from rewardspec.languages.english.verbs import Role
from rewardspec.languages.english.words import Words


@dataclass(eq=False)
class Leg:
    """One verb, and the places that it names.

    Attributes:
        role: That of its last goal.
        ends_in_via: Whether the place that was named last comes before that goal.
        takes_count: Whether a count would have one reading, as it has not after `in that order`.
    """

    role: Role
    stages: list[Stage] = field(default_factory=list)
    hazards: list[Hazards] = field(default_factory=list)
    ends_in_via: bool = False
    takes_count: bool = True

    @property
    def is_under_way(self) -> bool:
        """Whether it has only said `from` or `through` so far."""
        return self.role in (Role.PASS, Role.START)


@dataclass
class Itinerary:
    """A task that is being read.

    Attributes:
        is_duty: Whether it began with `must`, so that an `after` at its end may make it a rule.
        is_free: Whether it has a verb of motion, and no trigger or scope before it.
        in_turn: The stages whose goals may not be visited before the stage before is done.
        limited: The stages with `exactly` or `once`.
        origin: Where `from A` starts and ends in the text.
    """

    words: Words
    task: Task
    is_duty: bool
    is_free: bool
    legs: list[Leg] = field(default_factory=list)
    in_turn: list[Stage] = field(default_factory=list)
    limited: dict[Stage, Count] = field(default_factory=dict)
    origin: tuple[int, int] | None = None

    @property
    def stages(self) -> list[Stage]:
        return [stage for leg in self.legs for stage in leg.stages]

    @property
    def goals(self) -> list[str]:
        return [goal for stage in self.stages for goal in stage.goals]

    @property
    def has_hazards_midway(self) -> bool:
        return any(leg.hazards for leg in self.legs[:-1])

    def settled(self) -> Task:
        stages = self.task.stages = self.stages
        for leg in self.legs:
            for hazards in leg.hazards:
                for hold in hazards.holds:
                    self._settle_hazard(hold, hazards, leg)
        for stage, count in self.limited.items():
            self._settle_limit(stage, count)
        for stage in self.in_turn:
            self._bar_until_due(stage)
        # In `go from a to b` it is half of what is said. Before more legs, it often only
        # says where the agent stands.
        if self.origin and len(self.legs) > 1 and len(stages) > 2:
            typed, place = self.words.text(*self.origin), stages[0].text
            cause = f"'{typed}' names a goal: the agent must be there at the end of some step."
            readings = {f"reach {place}, then ...": "for that, and otherwise leave it out"}
            self.words.note(cause, readings, *self.origin)
        return self.task

    def forbid_returns(self, places: list[str], last: Stage, at: int) -> None:
        """No second visit to any of the places, until a stage is done."""
        if self.task.triggered or self.words.never_ends:
            raise self.words.error(
                "After a trigger, or beside a goal that never ends, give this limit a sentence of "
                "its own, as in `visit a at most once`.",
                at,
            )
        stages = self.stages
        for stage in stages[: stages.index(last) + 1]:
            stage.holds += [f"!({place} & !Y {place} & Y O {place})" for place in places]

    def _settle_hazard(self, hold: str, hazards: Hazards, leg: Leg) -> None:
        stages = self.task.stages
        index = stages.index(leg.stages[-1])
        turns = [at for at, stage in enumerate(stages) if hold in map("!{}".format, stage.goals)]
        is_earlier, is_later = bool(turns) and turns[0] < index, bool(turns) and turns[-1] > index
        if hazards.again or (is_earlier and (self.has_hazards_midway or hazards.on_the_way)):
            self.forbid_returns([hold.removeprefix("!")], stages[index], hazards.at)
            if not (hazards.again or hazards.on_the_way) and leg is self.legs[-1]:
                self._note_return(hold.removeprefix("!"), hazards)
        elif hazards.on_the_way or is_later:
            if len(stages) == 1 and hold[1:] not in self.words.lifted:
                self._note_end(hold, hazards)
            for stage in leg.stages if hazards.on_the_way else stages[: index + 1]:
                stage.holds.append(hold)
        elif leg is not self.legs[-1]:
            raise self.words.error(
                "'while' and 'without' cover the whole task, so they go after its last goal. "
                "For one leg, add 'on the way'.",
                hazards.at,
            )
        elif self.task.has_stop:
            raise self.words.error(
                "This may cover the last goal or the whole task. For the whole episode, give it a "
                "sentence of its own, as in `avoid lava`; for one leg, add 'on the way'.",
                hazards.at,
            )
        else:
            self.task.invariants.append(hold)

    def _note_return(self, place: str, hazards: Hazards) -> None:
        """Nothing in a ban on the last leg says that it is about second visits, or that it ends."""
        goal = self.task.stages[-1].text
        both = f"reach {place}, then {goal}"
        readings = {
            f"{both}. visit {place} at most once": "for the whole episode",
            f"{both} without visiting {place} again": "to end the ban there",
        }
        cause = f"this bans only a second visit to {place}, and only until {goal} is reached."
        surprise = self.words.note(cause, readings, hazards.at, hazards.at + 1)
        surprise.expected = Stretch().at_most(1, place)

    def _note_end(self, hold: str, hazards: Hazards) -> None:
        goal, place = self.task.stages[-1].text, hold.removeprefix("!")
        verb = "avoid" if hold.startswith("!") else "stay in"
        readings = {
            f"reach {goal}. {verb} {place}": "for the whole episode",
            f"{verb} {place} until you reach {goal}": "to end there",
        }
        cause = f"the rule on {place} ends once {goal} is reached."
        surprise = self.words.note(cause, readings, hazards.at, hazards.at + 1)
        surprise.expected = f"G {hold}"

    def _settle_limit(self, stage: Stage, count: Count) -> None:
        words, stages, place = self.words, self.task.stages, stage.text
        if not stage.most and len(stages) == 1:
            readings = {
                f"visit {place} at least once": "to allow more visits",
                f"visit {place} exactly once": "to forbid them",
            }
            raise words.ambiguous("'once' has two readings.", readings, count.at)
        stage.most = stage.most or 1
        if stage is stages[-1]:
            if stage.most == 1 and len(self.limited) > 1:  # As the others, it ends with the route.
                stage.most = None
                self.forbid_returns(stage.goals, stage, count.at)
                cause = f"the limit on {place} ends with the task, as do the limits before it."
                readings = {f"visit {place} at most once": "as a sentence, for the whole episode"}
                words.note(cause, readings, count.at, count.at + 1)
            return
        if stage.most > 1:
            raise words.error(
                "This limit may end at the next goal or with the episode. Write `at least "
                f"{stage.times} separate times` here, and the limit in a sentence of its own.",
                count.at,
            )
        following, stage.most = stages[stages.index(stage) + 1], None
        self.forbid_returns(stage.goals, following, count.at)
        both = f"reach {place}, then {following.text}"
        readings = {
            f"{both}. visit {place} at most once": "for the whole episode",
            f"{both} without visiting {place} again": "to end the limit there",
        }
        cause = f"the limit ends at {following.text}: after it, {place} may be visited again."
        surprise = words.note(cause, readings, count.at, count.at + 1)
        surprise.expected = Stretch().at_most(1, stage.goals[0])

    def _bar_until_due(self, stage: Stage) -> None:
        stages = self.task.stages
        for goal in stage.goals:
            for before in reversed(stages[: stages.index(stage)]):
                if goal in before.goals:
                    break
                before.holds.append(f"!{goal}")
