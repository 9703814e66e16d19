"""The words of controlled English. In a phrase, `a|b` is either word."""

PHRASES = (
    "reach A",
    "reach A, then B",
    "reach A before B",
    "reach A and B in any order",
    "reach A and B at the same time",
    "reach A at least N times",
    "reach A N times in a row",
    "reach A within N steps",
    "reach A, then B within N more steps",
    "reach A while avoiding B",
    "reach A while staying in B",
    "keep visiting A and B",
    "eventually stay in A",
    "stay in A until B",
    "stay in A for N steps",
    "stay in A while B",
    "avoid A and B",
    "avoid A until B",
    "if A, stay in B until C",
    "if A, reach B within N steps",
    "whenever A, reach B immediately",
    "whenever A, reach B next",
    "after A, reach B",
    "never A",
    "always A",
    "eventually A",
    "A occurs at most N times",
    "A precedes B",
    "A responds to B",
    "A then B responds to C without D",
    "never A before B",
    "never A after B",
    "never A between B and C",
    "never A after B until C",
)
"""What an error may suggest. A capital letter is a slot."""

REACH = (
    "go|get|come back to",
    "go|get|move|navigate|return to",
    "go into",
    "step on|in|into",
    "pick up",
    "reach|visit|get|collect|touch|enter|hit|fetch|find|grab",
)
REACHING = (
    "going|getting|moving|navigating|returning to",
    "going into",
    "stepping on|in|into",
    "picking up",
    "reaching|visiting|getting|collecting|touching|entering|hitting|fetching|finding|grabbing",
)
REACHED = ("is|are|becomes true", "is|are reached|visited|collected|touched|entered", "holds")
STAY = ("stay|remain|keep in|at|on|inside|within", "keep")
STAYING = ("staying|remaining|keeping in|at|on|inside|within", "keeping")
AVOID = ("avoid", "stay|keep away from", "stay|keep out|clear of", "stay|keep off")
AVOIDING = ("avoiding", "staying|keeping away from", "staying|keeping out|clear of")
PATROL = tuple(f"keep{on} {verb}" for on in ("", " on") for verb in REACHING)
SETTLE = tuple(f"eventually {verb}" for verb in (*STAY[:1], *AVOID, "always"))
MUST = ("must|should|shall", "has|have|needs|need to")
MUST_NOT = ("must|should|shall not", "mustn't|shouldn't")
AGENT = ("the agent|robot", "agent|robot|you")
THEN = ("then finally", "then", "finally", "after that", "afterwards", "followed by")
EACH_STEP = ("whenever",)
EACH_RISE = ("if|when|upon", "each|every time")
SCOPES = ("globally|before|between|after",)
WHILE = ("while", "as long as")
FOREVER = ("forever", "from then on", "at all times")
STEPS = ("steps|step|timesteps|timestep|moves", "time steps|step")
PATTERN_VERBS = ("precedes|responds|occurs", "at most")

_GRAMMAR = "visit get collect go remain keep when upon globally once twice step do forever"
RESERVED = frozenset(
    word for word in f"{' '.join(PHRASES)} {_GRAMMAR}".replace(",", "").split() if word.islower()
) - {"time", "order", "a", "row", "visiting"}
"""Names only in quotes, so that no sentence has two readings."""

_VAGUE = """
    it them this that these those there here itself everything anything nothing something
    everywhere anywhere nowhere somewhere all both each every either neither none
    again repeatedly otherwise else unless etc finally afterwards
"""
VAGUE = frozenset(_VAGUE.split())
"""Words that point at something else in the text. Read as names, they would never hold."""

_COMMANDS = """
    repeat loop restart reset retry continue resume stop halt wait pause rest finish end quit
    terminate return back survive live win succeed
"""
COMMANDS = frozenset(_COMMANDS.split())
"""Verbs that are a whole command. They are names, except where a command could stand."""
