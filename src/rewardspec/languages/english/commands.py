"""What a clause asks for, apart from when: the choice among goals, invariants and statements."""

from rewardspec.languages.english.actions import Mood, read_mood
from rewardspec.languages.english.clause import Clause, Pattern
from rewardspec.languages.english.goals import read_for_ever, read_fronted, read_goal
from rewardspec.languages.english.invariants import read_prohibition, read_staying
from rewardspec.languages.english.statements import read_relation, read_statement, read_visits
from rewardspec.languages.english.words import Words


def read_command(words: Words, clause: Clause) -> Pattern:
    """What the clause asks for."""
    clause.body, clause.mood = words.at, Mood.PLAIN
    if pattern := read_statement(words, clause) or read_fronted(words, clause):
        return pattern
    mood = clause.mood = read_mood(words)
    clause.is_command, is_opened = mood not in (Mood.PLAIN, Mood.NEVER), words.at > clause.body
    is_ensured = is_opened and words.word(-1) in ("sure", "certain", "ensure", "that")
    if pattern := (is_ensured and read_statement(words, clause)) or read_visits(words, clause):
        return pattern
    if mood.forbids:
        return read_prohibition(words, clause)
    for read in (read_for_ever, read_goal, read_staying):
        if pattern := read(words, clause):
            return pattern
    if is_opened:
        raise words.lost()
    return read_relation(words, clause)
