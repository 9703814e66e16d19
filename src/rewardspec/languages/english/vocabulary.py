"""The words of controlled English, besides its verbs. To teach it a synonym, add it here.

In a phrase, `a|b` is either word, and a word with `?` after it may be left out. Only the
`RESERVED` words are kept from being names: any other is read as grammar only where a name could
not stand, so a new phrase takes no meaning from an existing sentence.
"""

import re

from rewardspec.languages.english.verbs import (
    HERE,
    REACH,
    REACHED,
    REACHING,
    ROUTE,
    THROUGH,
    TO,
    Role,
)

PHRASES = (
    "reach A",
    "reach A, then B",
    "go through A to B",
    "go to B via A",
    "go from A to B",
    "reach A before B",
    "reach B only after A",
    "reach A and B in any order",
    "reach A and B at the same time",
    "visit A at least N separate times",
    "visit A exactly N times",
    "visit A at most N times",
    "reach A on N steps",
    "reach A N times in a row",
    "reach A within N steps",
    "reach A, then B within N more steps",
    "reach A while avoiding B",
    "reach A without passing B",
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


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


# Names

RESERVED = _set("""
    after always and any at avoid avoiding before between collect do eventually for forever get
    globally go if immediately in keep least more most never next occurs once precedes reach remain
    responds same stay staying step steps the then times to twice until upon visit when whenever
    while within without
""")
"""Names only in quotes or by declaration, so that no sentence has two readings."""

VAGUE = _set("""
    it them this that these those there here itself everything anything nothing something
    everywhere anywhere nowhere somewhere all both each every either neither none
    again repeatedly otherwise else unless etc finally afterwards
""")
"""Words that point at something else in the text. Read as names, they would never hold."""

COMMANDS = _set("""
    repeat loop restart reset retry continue resume stop halt wait pause rest finish end quit
    terminate return back survive live win succeed
""")
"""Verbs that are a whole command. They are names, except where a command could stand."""

NOUNS = _set("""
    room floor level storey area zone region square cell tile corner side hall hallway corridor
    office lab kitchen station dock bay yard garden field lane road street bridge wall door gate
    window stairs elevator landmark waypoint checkpoint point spot marker goal target exit entrance
    key box block ball cube circle flag button switch lever table desk shelf bin chair machine
""")
MODIFIERS = _set("""
    red orange yellow green blue purple violet pink brown black white grey gray cyan magenta gold
    silver dark light big small large little long short first second third fourth fifth sixth
    seventh eighth ninth tenth ground top bottom upper lower middle main front back left right
    north south east west inner outer
""")
"""With no names declared, several words are one name only if they end in one of the `NOUNS`, or
are one of them and a number. All but one of the words before the noun must be `MODIFIERS`."""

POINTERS = _set("""
    a an one another other some no non your its my our their current previous last nearest closest
    adjacent following remaining starting
""")
"""Before a noun they say which one is meant, in a way that no label can."""

FUNCTION_WORDS = _set("to in on at for by of from with as but")
PARTICLES = _set("up into on from of off")
"""The unreserved words that end a verb so surely that a name must follow."""
AFTER_NAME = (
    "but|whilst|simultaneously|afterwards|finally|keeping|remaining",
    "must|should|shall|is|are|holds|becomes",
    "has|have|needs|need to",
    "the? agent|robot|you must|should|shall|has|have|needs|need|mustn't|shouldn't",
    "followed by",
    "from then on",
    "as long as",
    "first ,|.|and? then|finally|afterwards|after|followed",
)
"""Unreserved words that follow a name. A word such as `cross` just before them is that name."""
AFTER_VERB = (f"{TO}|{THROUGH}|from|the|over|under|around|along|near|up|down|out|off|away",)
"""What shows that the unknown word before it was meant as a verb."""
_PLACE = "location|place|room|landmark|waypoint|goal|point|spot|site|area"
_PLACES = "locations|places|rooms|landmarks|waypoints|goals|points|spots|sites|areas"
_SEVERAL = "two|three|four|five|six|2|3|4|5|6"
_NAMELY = ",|among|amongst|namely|including|of|in|from?"
AS_WELL_AS = (",? as well as", ",? along|together with", ",? and also", "plus")
NEITHER = ("neither", "none of the? following?")
WHICH_IS = ("the|a room|floor|area|zone that|which is", "the|a room|floor|area|zone that s")
KIND_OF_PLACE = (f"the? {_PLACE}|{_PLACES}",)
PART_OF = ("the middle|center|centre|inside|interior of", "any|some part of")
ALL_OF = (
    "both|all|each of",
    "both",
    f"all|each|every of? the|these? following? {_SEVERAL}? {_PLACES}|{_PLACE} {_NAMELY}",
    f"the|these? {_SEVERAL} {_PLACES} ,|namely?",
    f"these {_PLACES} ,|namely?",
    f"all|each? of? the following {_SEVERAL}? {_PLACES}? ,?",
    "each|every one of",
    f"all {_SEVERAL} of",
    "all|each of these ,?",
)
ONE_OF = (
    "either",
    "any|either one? of the? following? ,?",
    "at? least? one of|from",
    f"any of? the|these? following? {_PLACES}|{_PLACE} {_NAMELY}",
    "any one? of these ,?",
)

# Who is to act, and whether they must, must not or may

AGENT = ("the? agent|robot|drone", "you")
OPENERS = ("first|firstly|initially|sometime ,?",)
COURTESY = (
    "please|kindly|now|just|simply|also",
    *OPENERS,
    "to begin|start with",
    "first of all",
    "in turn",
    "sometime|someday along the way",
    "at some point|time along the way",
    "at some point|time ,?",
    "no matter what ,?",
    "whatever you do ,?",
    "from here ,?",
    *(f"from {here} ,?" for here in HERE),
    *(f"leave|exit {here} ,? and? then?" for here in HERE),
    *(f"go|get|move|walk|step out of {here} ,? and? then?" for here in HERE),
    "can|could|would|will you",
    "i|we want|need you|it to",
    "i|we want|need the agent|robot|drone to",
    "i|we would like you to",
    "i'd like you to",
    "your|the task|goal|job|mission|objective is to",
    "let's",
    "try to",
    "go|move|walk ahead|in|out|forward|straight ,? and then?",
    "leave|exit the? room ,? and then?",
    "have|make the robot|agent|drone",
    "tell|get the robot|agent|drone to",
    "quickly|instead",
    "turn left|right|around ,? and then?",
    "at all|any costs|cost ,?",
)
GREETING = (
    "when|whenever you have|get the|a chance ,?",
    "hey|hi|ok|okay? robot|agent|drone|please|now ,",
    "hey|ok|okay robot?",
)
ENSURE = (
    "always? make|makes|be sure|certain to|that?",
    "always? ensure|ensures to|that",
    "ensure|ensures",
    "always? remember to",
    "be careful|mindful to?",
    "take care to?",
    "see to it that",
    "it is required|necessary|mandatory|important to|that",
    "do not forget to",
    "don't forget to",
)
MUST = (
    "must|should|shall|will subsequently|later|then|also",
    "must|should|shall|will",
    "is|are to",
    "eventually you must|should",
    "eventually you have|need to",
    "will? eventually|then|also? has|have|needs|need|ought to",
    "is|are required|supposed|expected|obliged|obligated to",
)
_ALLOWED = "allowed|permitted"
MUST_NOT = (
    "do|does|must|should|shall|can|may|will not",
    "must|should|shall|can|may|will never",
    "don't|doesn't|mustn't|shouldn't|cannot|can't",
    "don|doesn|mustn|shouldn|can t",
    "not to",
    f"is|are|re not|never {_ALLOWED}|supposed|able? to",
    f"you're not|never {_ALLOWED}|supposed to",
    "try not to",
    f"is|are not|never {_ALLOWED}",
    f"isn't|aren't {_ALLOWED} to?",
    f"isn|aren t {_ALLOWED} to?",
    "is|are forbidden|prohibited|barred|banned to|from",
    "can|may no longer",
    "it is forbidden|prohibited to",
    f"it is not|never {_ALLOWED}|ok|okay to",
    "under no circumstances|circumstance ,? should|must|may|can? you?",
    "at no point|time ,? should|must|may|can? you?",
)
MAY = (
    "can|may|could",
    f"is|are only? {_ALLOWED}|free|good|able to",
    f"is|are only? {_ALLOWED}",
    "can|may choose to",
    "feel free to",
    f"it is {_ALLOWED}|ok|okay|fine to",
)
EVER = ("ever", "at any time|point")
NOT_DONE = (
    "complete|finish|end the|your task|mission|episode without|until|before|unless",
    "stop|finish without|until|before|unless",
)
"""After `do not`, they ask for what follows."""
NOT = ("not", "dont|cant")
"""These forbid only before a verb."""

AND_LEAVE = (",? and then? leave|exit it?",)
AND_STOP = (
    ",? and stop there|inside|immediately?",
    ",? and stop after|upon|on entering|arriving|arrival",
)
SAYS_LATER = _set("that afterwards afterward after later next")
"""The last word of a command that follows the visit before it."""
IF_SO = ("then|afterwards ,?", "after that ,?", "if|once|when you do so? ,? then?", "if so ,?")
STAY_OR = ("either? stay|remain there ,? or",)
OR_STAY = (",? or stay|remain there|in|at|on",)
"""Beside a permission to go on, they add nothing."""

# Routes

THEN = ("then finally", "then", "finally", "after that", "afterwards", "followed by")
THEN_VERB = (
    "next|later|lastly|last|second|secondly|third|thirdly|fourth|fifth|subsequently|afterward|thereafter",
    "then lastly|next|afterwards|eventually|later",
    "from|once there",
    "at a later time|point",
    "at? some point|time later|after|afterwards on|that?",
    "at some later point|time",
    "then at some point|time",
    "in the end|future",
    "at last",
    "sometime later|after|afterwards on|that?",
    "later on",
    "once|when you are|get|arrive there",
    "once|when|after that is done",
    "once|when|after you are done",
    "after doing so|that",
    "after which|this",
    "following that|this",
    "upon|on|after arrival|arriving there?",
    "upon|on|after reaching|entering|visiting it",
    "once|when|after you have? reach|reached|enter|entered|visit|visited it",
    "once|when|after you have been|arrived there",
    "once inside",
)
"""These mean `then` only before a verb."""
START_BY = ("start|begin off? by",)
END_BY = ("end|finish|conclude off|up? by",)
ONLY_THEN = ("only then|afterwards", "only after that")
NEXT_LEG = (
    ",? and? only? then|finally|afterwards|afterward|lastly",
    ",? and? next go|make|move|reach|visit",
    ",? and? once|after you have? been|reached|visited|reach|visit|get|are",
    ",? and? after that|this|which",
    "and eventually go|make|move|reach|visit",
)
"""What shows, after `but avoid A`, that the task goes on."""
SHOULD_YOU = ("should|must|shall|can|may you",)
BUT_FIRST = (".|,? but first ,?",)
BEFORE_THAT = (".|,? and|but? before that|this ,?", ".|,? and|but? before doing that|this|so ,?")
LEAVE_AND_RETURN = ("leave ,? and? then? come|go|get back", "leave ,? and? then? return")
RETURNS = _set("revisit reenter return back")
COME_BACK = ("come|go|get back", "return")
KEEP_ON = (
    ",? and? keep going|moving|walking until|till you",
    ",? and? keep going|moving|walking and stop when|once you",
)
_GOING = "going|moving|heading|walking|traveling|travelling|navigating|proceeding"
_GO = "go|move|head|walk|travel|navigate|proceed|goes|moves|heads|walks|travels"
_BY_ROUTE = f"by|using|via|on|along|taking|following {ROUTE}"
SET_OUT = ("leave|exit", "go|move|walk|get|step out of")
VISIT = _set("visit find see locate explore observe tour")
"""Repeated after `and`, they name goals in any order. Other verbs of motion name a route."""
FURTHER = (
    ",? and on|out? into",
    f",? and on {TO}",
    f",? and? then? go|pass|move|walk|continue? through it {TO}",
    ",? and? then? go|pass|move|walk|continue? through it to get to",
    f",? and? then? go|move|walk|head|travel from there {TO}",
)
"""They lead on from a goal, as `ONTO` does from a place that is passed."""
ONTO = (
    f",? which|that leads|takes|brings you? {TO}",
    f"and? in|on|over|out|back|straight|through|up|down? {TO}",
    f"on the|your|its way {TO}",
    "en route to",
    f",? {_GOING} {TO}",
    ",? ending|finishing|stopping|arriving up? in|at",
    "until|till you|it are|is in|at|on",
)
SO_AS_TO = (",? in order to", "so as to", "to", "so that? you can?", "on the|your way to")
UNTIL_YOU = ("until|till you|it", "and stop when|once you")
VIA = (
    f",? but? only? {THROUGH}",
    ",? but? only? by way of",
    ",? but? only? by means of",
    f"by way of going|passing {THROUGH}",
    ",? first? stopping at|in|by",
    "with a stop at|in",
    f"having passed|gone {THROUGH}",
    f"{_BY_ROUTE} that|which goes|passes|leads {THROUGH}",
)
BY = (",? but? only|always? by first?",)
MEANWHILE = (",? while|always? first?",)
BUT_SURELY = (",? but", ",? while? making sure to|you", ",? and make|be sure to|you")
EARLIER = (
    "first|beforehand",
    "before that|this|then",
    "to get there",
    "on|along the|your way there?",
)
LATER = (
    "afterwards|afterward|next|second|third|fourth|fifth|last|later",
    "after that|this",
    "later on",
)
FROM = (",? starting|beginning? from", ",? starting|beginning at|in|on")
FROM_HERE = (*(f"from {here}" for here in HERE), "from here")
ONLY_AFTER = (",? but? only after|once", ",? but? not|never before|until")
ONLY_IF = (",? but? only if|when",)
AT_ONCE = ("at the same time", "simultaneously", "at once")
_PLEASE = "you like|want|choose|wish|prefer|please"
_THE_ORDER = ".|,? but|and? the? order|sequence"
ANY_ORDER = (
    f"in any|either|whatever|whichever order|sequence that? {_PLEASE}",
    "in any|an|the order|sequence of your choice|choosing",
    "in any order required|desired|necessary|possible",
    "with|without no|any particular|specific? order",
    "not necessarily in that|this? order",
    "in any|either|whatever|whichever given|possible? order|sequence",
    "in an|a|some|any? arbitrary|random order|sequence",
    "in some order",
    "in no particular|specific|specified|set|fixed|given|special? order|sequence",
    "regardless|irrespective of the? order",
    "without regard to|for the? order",
    f"whenever {_PLEASE}",
    f"{_THE_ORDER} does|doesn't|doesn not|t? matter",
    f"{_THE_ORDER} is not important",
    f"{_THE_ORDER} is irrelevant|unimportant|arbitrary|free",
    f"{_THE_ORDER} is up to you",
)
_GIVEN = "given|listed|specified|mentioned|stated|written|shown"
IN_ORDER = (
    "in that|this? order|sequence",
    f"in the|a|that|this? {_GIVEN}|following|sequential|respective|same order|sequence",
    "one by one in that|this? order",
    f"in the order {_GIVEN}",
    f"in the order they are {_GIVEN}",
    "sequentially|successively|respectively",
    "in succession",
    "one after another",
    "one after the other",
)
_EXACT = "exact|specific|strict|precise|particular|very|correct"
STRICT_ORDER = (
    f"in that|this|the|a? {_EXACT} same|following? order|sequence {_GIVEN}?",
    "strictly|exactly|only in that|this? order|sequence",
    "in exactly|strictly|precisely that|this|the order|sequence",
    "in a? strictly sequential order",
    "in that|this order only|exactly|strictly",
    "in? that|this? order? ,? without skipping any|ahead? one? of? them?",
)
ORDERS = (*ANY_ORDER, *IN_ORDER, *STRICT_ORDER)
_DO_NOT = "you? do|must|should|can|may|ensure|make? sure? to? not|never|don't|cannot to?"
_THEM = (
    "any? one? of? them",
    f"any? of? the? previous|previously|already? visited? {_PLACES}",
    f"any|a previous|previously|already? visited? {_PLACE}",
    f"the? same|previous|visited {_PLACE}",
    f"the? previously|already visited {_PLACE}",
    f"any|a {_PLACE} that? you have? already? visited|been to?",
)


def _never(*acts: str) -> tuple[str, ...]:
    """`do not` and `without` for each act, given as its verb, its `-ing` form and the rest."""
    rows = [(*act.split(maxsplit=2), "")[:3] for act in acts]
    return tuple(
        f"{denial} {rest.replace('THEM', them)}"
        for verb, ing, rest in rows
        for denial in (f".|,? and|but? {_DO_NOT} {verb}", f",? and? without|never|not {ing}")
        for them in (_THEM if "THEM" in rest else ("",))
    )


_VISIT = "visit|enter|go|reach visiting|entering|going|reaching to?"
IN_TURN = (
    *_never(
        f"{_VISIT} THEM out of turn|order|sequence",
        f"{_VISIT} out of turn|order|sequence",
        "skip skipping THEM",
        "skip skipping any|ahead",
        "change|break changing|breaking the order|sequence",
    ),
    ",? without skipping",
    ",? and in? no other order",
    f"{_THE_ORDER} matters",
    f"{_THE_ORDER} is important|strict|fixed|mandatory",
    f"{_THE_ORDER} must|should be followed|respected|kept|maintained|obeyed",
)
SOME_TIME = (
    "eventually|sometime",
    "at some later? point|time",
    "at some point in time",
    "at? some point|time in the future",
    "sometime? in the future",
    "some time later?",
    "on your travels",
    "at? some point|time afterwards|afterward",
    "at any? one? point",
    "at some point|time after",
    "at a later time|point",
    "by the end",
)
ASIDES = ("please|now|too|instead", "later on?", "as well", ".|,? thank you", "from where you are")
"""Like `SOME_TIME`, they add nothing to a goal."""
HASTE = (
    "directly|quickly",
    "as fast|quickly|soon as possible",
    "as fast|quickly|soon as you can",
    _BY_ROUTE,
)
"""They set no deadline. After a trigger they might, so there they are not read."""
HURRY = _set("straight directly right quickly")
"""In a verb they add nothing to a route, but after a trigger they may mean the next step."""
AGAIN = ("once|ever? again", "once more", "anymore")
NEXT_STEP = (
    "next",
    "on|in|at the very? next step|timestep|instant|instance|moment|move",
    "on|in|at the very? next time step|instant|instance?",
    "right|immediately|directly|straight after that",
    "right|immediately|directly|straight afterwards|afterward|next",
    "right|straight away",
    "as|in|for the|your very? next step|move|location",
)

# Staying and avoiding

_AWAY = ("away from", "far|well away from", "out|clear|outside of", "off|outside")
_MISSES = (
    "that|which avoids|bypasses|skips",
    f"that|which does|doesn't|doesn not|t? go|pass|lead {THROUGH}",
    "that|which does|doesn't|doesn not|t? include|enter|cross|use|touch",
)
AROUND = (
    "go|walk|move|navigate|travel|fly|drive around",
    "bypass|circumvent",
    "go|walk|move|navigate|travel while? avoiding",
    "go|walk|move|navigate|travel without entering|crossing|visiting|touching",
    *(f"take|follow|use|choose|find {ROUTE} {how}" for how in (*_MISSES, "avoiding|around")),
)
_ROAM = "go|move|travel|walk|visit to? anywhere|everywhere else?"
ANYWHERE_BUT = (
    "visit|enter any place|location|room but|except|besides for?",
    "visit|enter any place|location|room other than",
    f"{_ROAM} but|except|besides for|to?",
    f"{_ROAM} other than",
    "visit|enter anything but|except|besides for?",
)
STAY = (
    "stay|remain|keep in|at|on|inside|within",
    "stays|remains|wait|stand in|at|on|inside",
    "keep going|moving|walking on|along",
    "keep staying|being|waiting in|at|on",
    "keep",
)
STAYING = ("staying|remaining|keeping in|at|on|inside|within", "keeping")
AVOID = (
    "avoid|avoids|bypass|bypasses|skip|evade|dodge|shun",
    *(f"stay|keep|stays|keeps {away}" for away in _AWAY),
    "steer|steers clear of",
    "refrain from",
    "keep|continue on? avoiding",
    "visit|enter|reach none of",
    "visit|enter|reach neither",
    "go|move to none|neither of?",
    "make no visit|visits to",
    *AROUND,
    *ANYWHERE_BUT,
    "keep your|a distance from",
    "no visiting|entering",
)
AVOIDING = (
    "avoiding|bypassing|skipping|evading|dodging",
    *(f"staying|keeping {away}" for away in _AWAY),
    "steering clear of",
    "going|walking|moving|navigating around",
    "circumventing",
)
EXCEPT = (
    "anywhere else? but|except|besides for?",
    "any other? room|place|area|location but|except|besides for?",
    "any|a room|place|area|location other than",
    "any|a|the? room|rooms|place|area that|which is|are not",
    "any|a|the? room|rooms|place|area that|which isn|aren t",
    "any|a|the? room|rooms|place|area that|which isn't|aren't",
    "a|the|any? non",
)
NOT_THROUGH = (
    *(f",? {route} {how}" for route in ("", _BY_ROUTE) for how in _MISSES),
    f"{_BY_ROUTE} avoiding|around",
    f"{_BY_ROUTE} but|except {THROUGH}",
    f"but not|never {TO}|{THROUGH}",
    "but not",
    "around",
    f"and? not {THROUGH}",
    f"any way but|except {THROUGH}",
)
PROVIDED = ("while|whilst|as you", "as|so long as you", "provided|providing that? you")
"""Before `avoid A` or `do not enter A`."""
WHILE_GOING = (",? while|whilst|when|in|as",)
GOING_TO = (f"while|whilst|when {_GOING} {TO}", f"while|whilst|when|as you|it {_GO} {TO}")
BY_GOING_TO = (f"by? {_GOING} {TO}",)
LEAVE = ("ever? leave|exit",)
LET = ("let|allow",)
HAPPEN = ("to? hold true?", "to? happen|occur", "to? be|become true")
_TILL_THEN = (
    "in between",
    "until|till you do so?",
    "until|till you have done so|that",
    "until|till|before you have? arrive|arrived",
    "until|till|before you have? reach|reached|enter|entered it",
    "until|till|before then|that",
    "until|till|before you get|arrive|are there",
    "before doing so",
)
ON_THE_WAY = (
    "on|along the|your|its way there?",
    "en route",
    "in the meantime|process",
    *_TILL_THEN,
)
THEN_FREE = (".|,? and? then|afterwards ,?", ",? after which|that ,?", ",? at which point")
AFTER_VIA = ("first|only", "to get there", *ON_THE_WAY)
ON_THE_WAY_TO = (f"while? on|along the|your|its way {TO}",)
FROM_THEN_ON = (
    "after that",
    "afterwards|afterward|thereafter|later",
    "from that point|moment on?",
    "at some point|time after|afterwards that?",
    "sometime after|afterwards that?",
)
FOREVER = (
    "forever",
    "from then on",
    "at all times?",
    "at any given? time|point|moment",
    "at any point in time",
    "in the future",
    "all the time",
    "permanently|anytime",
    "throughout|during the|your entire|whole? task|trip|journey|episode|mission",
    "on your travels",
    "for good",
)
EMPHASIS = (
    "to get|go there",
    "to get to it",
    "to do so",
    "in any case|way|order",
    "for any reason",
    "even once",
    "at all|any costs|cost",
    "under any circumstances|circumstance",
    "no matter what",
    "ever|altogether|entirely|completely|please|either",
)
_HOW = "eventually|ever|all|both|each|also?"
BE_REACHED = tuple(f"{_HOW} be|is|are|get|gets {_HOW} {verb}" for verb in REACHED.phrases)
BE_REACHED += tuple(f"has|have {_HOW} been {verb}" for verb in REACHED.phrases)
BE_TRUE = tuple(
    f"{_HOW} {allowed} {verb}"
    for allowed in ("", "be allowed to")
    for verb in ("hold true?", "happen|occur", "be|become true")
)
ALWAYS_TRUE = ("always hold true?", "always be true")
BE_AVOIDED = (
    f"always? {_HOW} be|is|are always? {_HOW} avoided|bypassed",
    "always be|remain|stay false",
    "always? remain|stay unvisited",
)
IS_FORBIDDEN = (
    f"is|are {_HOW} strictly? forbidden|prohibited|banned|disallowed|restricted",
    f"is|are {_HOW} forbidden|prohibited|banned|restricted {_PLACES}",
    "is|are forbidden|prohibited|banned from being visited|entered|reached",
    f"is|are {_HOW} out of bounds",
    f"is|are not|never {_ALLOWED}",
    f"is|are {_HOW} off limits",
)
IS_NOT_REACHED = tuple(f"is|are|get|gets not|never ever? {verb}" for verb in REACHED.phrases)
IS_NOT_REACHED += ("never happen|happens|occur|occurs|hold|holds",)
A_VISIT_TO = ("a|each|every|any visit to|of", "each|every occurrence of")
BE_FOLLOWED = {
    "always? be? followed by": "",
    **{
        phrase: operator
        for when, operator in (("eventually|later", "F"), ("immediately|directly", "X"))
        for phrase in (
            f"always? be? {when} be? followed by",
            f"always? be? followed {when} by",
        )
    },
}
NEXT_PLACE = (
    "the|your very? next location|place|room|stop|move|step|destination must|should be to?",
    "the|your very? next location|place|room|stop|destination is",
)
IMPLIES = ("means|implies|requires that?", "requires|forces|obliges you to")
MUST_PRECEDE = (
    "must|should|shall always? come|happen|occur before",
    "has|needs to come|happen|occur before",
    "is a|the prerequisite for|to|of",
    "unlocks",
)
GOAL_IS = ("your goal|destination|target is", "the goal|destination|target is")
PATROL = ("keep on?",)
"""Before the `-ing` form of a verb."""
KEEP_GOING = (f"keep on? {_GOING} {TO}",)
"""After another place, people say this of a single trip too."""
SETTLE = tuple(f"eventually {verb}" for verb in (STAY[0], "always"))
SETTLE_AWAY = tuple(f"eventually {verb}" for verb in AVOID)

# Counts

MORE, LESS, EQUAL = ">", "<", "="
RELATIONS = {
    "any? more|greater than?": MORE,
    "over": MORE,
    "any? less|fewer than?": LESS,
    "under": LESS,
    "equal to?": EQUAL,
}
"""They may be joined by `or`, and denied by `no` or `not`."""
BOUNDS = {
    "at least": MORE + EQUAL,
    "a minimum of": MORE + EQUAL,
    "at most": LESS + EQUAL,
    "a maximum of": LESS + EQUAL,
    "a max of": LESS + EQUAL,
    "a total of": EQUAL,
    "up to": LESS + EQUAL,
    "up to and including": LESS + EQUAL,
    "at? max|maximum of?": LESS + EQUAL,
    "at the most": LESS + EQUAL,
    "at? minimum of?": MORE + EQUAL,
    "at the very? least": MORE + EQUAL,
    "exactly|precisely|strictly": EQUAL,
    "a total of exactly": EQUAL,
    "as many as": LESS + EQUAL,
    "not|without exceeding": LESS + EQUAL,
    "once|one and only": EQUAL,
}
BOUNDS_AFTER = {
    "at the? least": MORE + EQUAL,
    "at? a? minimum": MORE + EQUAL,
    "or more": MORE + EQUAL,
    "if not more": MORE + EQUAL,
    "at the? most": LESS + EQUAL,
    "at? maximum|max": LESS + EQUAL,
    "or less|fewer": LESS + EQUAL,
    "exactly|precisely": EQUAL,
}
_GO_BACK = ("go|come back to|there? it?", "go|come|return there", "return to it")
NO_MORE = (
    ",? and? no|not more ,? and|or|nor? no|not? less|fewer",
    ",? and? no|not less|fewer ,? and|or|nor? no|not? more",
    ",? and|but no|not more",
    ",? and|but no|not more than that",
    *(
        f",? and|but? then? {_DO_NOT} ever? {act} again|anymore?"
        for act in (*_GO_BACK, "visit|enter|revisit|reenter it")
    ),
    ",? and|but? then? never again",
    ",? and|but? then stop visiting it anymore?",
    ",? and? then? avoid it afterwards|forever?",
    ",? and? then? stay|keep away from it",
    ",? it cannot|can't be visited again",
    "and only once|twice",
    "only",
)
"""After a number of visits, they make it exact."""
NEVER_RETURN = (",? and|but? then? never return again?",)
ONLY_SO_MANY = ("only|just",)
MULTIPLES = {"once": 1, "twice": 2}
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth"
ORDINALS = {f"for? a|the {word} time": n for n, word in enumerate(_ORDINALS.split(), 1)}
NTH = {f"a {word}": n for n, word in enumerate(_ORDINALS.split(), 1)}
SEVERAL_TIMES = ("multiple times",)
_SEPARATE = "separate|distinct|different|individual|unique"
TIMES = ("times|time",)
SEPARATE_TIMES = (
    f"{_SEPARATE} times|time",
    f"{_SEPARATE}? visits|visit",
    f"{_SEPARATE}? occasions|occasion|instances|instance",
)
_STAY_ON = ".|,? and|but? you can|may stay there"
SEPARATELY = (
    f"{_STAY_ON} as long as you like|want|wish",
    f"{_STAY_ON} for any length|period|amount of time",
    "separately",
    ",? while? leaving it? in? between",
    ",? leaving it? each|every time",
)
VISITS = f"{_SEPARATE}? visits|visit|trips|trip|passes|pass|entries|entry|stops"
VISITS_TO = (
    f"{VISITS} {TO}|through|of|at",
    "chances|chance|opportunities to visit|enter|reach",
    "chances|chance|opportunities to go to",
    "times that? you can|may|must? visit|enter|reach",
    "times that? you can|may|must? go to",
)
MAKE_VISITS = {
    "make|complete|pay|perform|do|take": "",
    "need|have|get": "",
    "only have|get": LESS + EQUAL,
    "there must|should be": "",
    "there can|may only? be": LESS + EQUAL,
    "have a limit of": LESS + EQUAL,
    "exceed": MORE,
    "is|are limited|restricted to": LESS + EQUAL,
    "limit|restrict yourself to": LESS + EQUAL,
}
ARE_ASKED = {
    "is|are required|needed|necessary|mandatory": "",
    f"is|are {_ALLOWED}": LESS + EQUAL,
    "is|are the maximum|limit": LESS + EQUAL,
    "is|are the minimum": MORE + EQUAL,
}
TAKES_VISITS = {
    "needs|requires": "",
    "must|should have|get|receive": "",
    "is limited|restricted to": LESS + EQUAL,
}
"""Each of these says what a bare number of visits means, if it says."""
NUMBER_OF = {
    "the maximum|max allowable|allowed|permitted? number? of?": LESS + EQUAL,
    "the minimum required? number? of?": MORE + EQUAL,
    "the total? number of": EQUAL,
    "the limit on|of|for the? number? of?": LESS + EQUAL,
    "limit|restrict your|the? number? of?": LESS + EQUAL,
}
IS = {
    "to": "",
    "allowed|permitted|required? is|are": "",
    "must|should|shall be|equal": "",
    "can|may be": LESS + EQUAL,
    "has|needs to be|equal": "",
    "is|are limited|restricted|capped to|at": LESS + EQUAL,
    "must|should|shall|can|may not|never exceed": LESS + EQUAL,
    "cannot|can't exceed": LESS + EQUAL,
}
_EACH = f"each|every|all {_PLACE}|{_PLACES}|one? of? them?"
_ONCE = ("only|just|exactly? once only?", "only|just|exactly? one time only?")
_REPEATS = "repetitions|repetition|repeats|revisits|revisiting|backtracking|repeating"
ONCE_APIECE = tuple(f",? {once} each" for once in _ONCE)
ONCE_EACH = (
    *(
        f"{opening} {once}"
        for once in _ONCE
        for opening in (
            f",? while? only? visiting|entering {_EACH}",
            f".|,? and|but? you? can|may|must|should? only? visit|enter {_EACH}",
            f".|,? and|but? {_EACH} can|may|must|should only? be visited",
            f",? and make sure {_EACH} is visited",
            f",? {_EACH}",
        )
    ),
    *_never(
        "revisit|repeat revisiting|repeating THEM",
        "revisit|repeat revisiting|repeating any",
        "return returning to THEM",
        "go|come going|coming back to THEM",
        f"{_VISIT} THEM twice|again",
        f"{_VISIT} THEM more than once",
    ),
    f",? and? without any? {_REPEATS}",
    f",? with no {_REPEATS}",
    ",? with no repeat|repeated visits",
    f".|,? and? no {_REPEATS} is|are {_ALLOWED}",
    f".|,? and? {_REPEATS} is|are not {_ALLOWED}",
)
EACH_OF_THEM = ("each", "at least once", "exactly once", "once each", "on your travels")
"""After a list, they show that its goals are meant one by one."""
STEPS = ("steps|step|timesteps|timestep|moves", "time steps|step")
ALTOGETHER = ("in total|all", "total|altogether")
WITHIN = ("within", "in at most", "in no more than")
IN_TOTAL = ("in total", "overall", "of|from the start")

# Events, triggers and scopes

ACTOR = tuple(
    f"{agent} first|ever|have|has|had|can|may? already|first|just|ever?" for agent in AGENT
)
ACTOR += ("it has|had?", "you've")
BEEN = ("been to|in|at|on|through", "is|are in|at|on|inside")
HAVING = ("having first?",)
HAPPENS: dict[str, Role | None] = {
    "is|are|becomes|become true": None,
    "holds true?": None,
    "happens|occurs|happened|occurred": None,
    "has|have happened|occurred|occured|held": None,
    **{
        f"is|are|was|were|gets all|both|first? {verb}": role for verb, role in REACHED.roles.items()
    },
    **{f"has|have all|both|already? been {verb}": role for verb, role in REACHED.roles.items()},
}
ANY_TIME = ("at any point|time|moment ,?", "at any point in time ,?")
EACH_STEP = ("whenever", "after|upon|on each|every visit to")
AS_SOON_AS = "as soon as"
EACH_RISE = ("if|when|upon", "each|every|any time", AS_SOON_AS)
RIGHT_AFTER = (
    "right|immediately|directly|straight after|following",
    "right|immediately|directly|straight after|following each|every visit to",
)
TRIGGERS = (*EACH_STEP, *EACH_RISE, *RIGHT_AFTER)
AFTER = ("after|once",)
BEFORE = ("before", "prior to")
UNTIL = ("until|till|untill", "up until", "until after")
SCOPES = ("globally|between", *AFTER, *BEFORE)
IF_EVER = (",? if ever", ",? if at all")
WHILE = ("while", "as long as")
PATTERN_VERBS = ("precedes|responds|occurs", "at most")
MAKING_SURE = (",? while? making sure to|that?",)
ALSO = (
    ",? where",
    ",? and also",
    *MAKING_SURE,
    ",? while? ensuring to|that?",
    "in addition ,?",
    ",? however|although ,?",
    ",? taking care to?",
    ",? being careful|sure to?",
)
"""They join two clauses as a full stop does."""


_TABLES = [table for name, table in globals().items() if name.isupper() and name != "PHRASES"]
GRAMMAR = (RESERVED | VAGUE).union(
    *(
        re.split(r"[ |?]+", phrase)
        for table in (*_TABLES, REACH.phrases, REACHING.phrases)
        if isinstance(table, tuple | dict)
        for phrase in table
    )
)
"""Every word that the grammar knows."""
