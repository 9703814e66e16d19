"""The words of controlled English, besides its verbs. To teach it a synonym, add it here.

In a phrase, `a|b` is either word, and a word with `?` after it may be left out. Only the
`RESERVED` words are kept from being names: any other is read as grammar only where a name could
not stand, so a new phrase takes no meaning from an existing sentence.
"""

import re

from rewardspec.languages.english.verbs import HERE, REACH, REACHED, REACHING, THROUGH, TO, Role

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
)
ONE_OF = (
    "either",
    "any|either one? of the? following? ,?",
    "at? least? one of|from",
    f"any of? the|these? following? {_PLACES}|{_PLACE} {_NAMELY}",
)

# Who is to act, and whether they must, must not or may

AGENT = ("the? agent|robot|drone", "you")
COURTESY = (
    "please|kindly|now|just|simply|also",
    "first|firstly|initially ,?",
    "to begin|start with",
    "first of all",
    "in turn",
    "sometime|someday along the way",
    "at some point|time along the way",
    "at some point|time ,?",
    "sometime ,?",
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
    f"is|are not|never {_ALLOWED}|supposed|able? to",
    f"is|are not|never {_ALLOWED}",
    f"isn't|aren't {_ALLOWED} to?",
    f"isn|aren t {_ALLOWED} to?",
    "is|are forbidden|prohibited|barred|banned to|from",
    "can|may no longer",
    "it is forbidden|prohibited to",
    f"it is not|never {_ALLOWED} to",
    "under no circumstances|circumstance ,? should|must|may|can? you?",
    "at no point|time ,? should|must|may|can? you?",
)
MAY = ("can|may|could", f"is|are only? {_ALLOWED}|free|good|able to", f"is|are only? {_ALLOWED}")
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
    "sometime later|after|afterwards on|that?",
    "later on",
    "once|when you are|get|arrive there",
    "once|when|after that is done",
    "once|when|after you are done",
    "after doing so|that",
    "after which|this",
    "following that|this",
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
COME_BACK = ("come|go|get back", "return")
KEEP_ON = (
    ",? and? keep going|moving|walking until|till you",
    ",? and? keep going|moving|walking and stop when|once you",
)
ONTO = (
    f",? which|that leads|takes|brings you? {TO}",
    f"and? in|on|over|out|back|straight|through? {TO}",
    f"on the|your|its way {TO}",
    "en route to",
)
SO_AS_TO = (",? in order to", "so as to", "to")
UNTIL_YOU = ("until|till you|it", "and stop when|once you")
VIA = (f",? but? only? {THROUGH}", ",? but? only? by way of")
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
ANY_ORDER = (
    ".? but|and? the? order is up to you",
    "in any|either|whatever|whichever order|sequence that? you like|want|choose|wish|prefer|please",
    "in any order of your choice|choosing",
    "in any order required|desired|necessary|possible",
    "with|without no|any particular|specific? order",
    "not necessarily in that|this? order",
    "in any|either|whatever order|sequence",
    "in an|some? arbitrary|random order",
    "in no particular|specific|specified|set|fixed order",
    "regardless of the? order",
    ".? but|and? the? order does|doesn't|doesn not|t? matter",
    ".? but|and? the? order is not important",
)
IN_ORDER = (
    "in that|this? order|sequence",
    "in the|a? given|following|listed|sequential|respective order|sequence",
    "one by one in that|this? order",
    "in the order given|listed",
    "sequentially",
    "one after another",
    "one after the other",
)
STRICT_ORDER = (
    "in that|this|the|a? exact|specific|strict|precise|particular order|sequence",
    "strictly|exactly in that|this? order|sequence",
    "in exactly|strictly that|this order|sequence",
    "in that|this order only|exactly",
    "in? that|this? order? ,? without skipping any|ahead? one? of? them?",
)
ORDERS = (*ANY_ORDER, *IN_ORDER, *STRICT_ORDER)
_SKIP = "and|but? you? do|must|should|can|may|ensure|make? sure? to? not|never|don't|cannot to?"
_THEM = f"any? of? them|the? {_PLACES}|{_PLACE}?"
IN_TURN = (
    f".|,? {_SKIP} visit|enter|go|reach to? {_THEM} out of turn|order",
    f".|,? {_SKIP} skip {_THEM} ahead?",
    ",? without skipping|going out? of? order|turn|ahead|any? one? of? them?",
    ".|,? and? the? order matters",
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
)
ASIDES = ("please|now|too", "later on?", "as well")
"""Like `SOME_TIME`, they add nothing to a goal."""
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

_AWAY = ("away from", "out|clear|outside of", "off")
AROUND = ("go|walk|move|navigate|travel around",)
_ROAM = "go|move|travel|walk|visit to? anywhere|everywhere else?"
ANYWHERE_BUT = (
    "visit|enter any place|location|room but|except|besides for?",
    "visit|enter any place|location|room other than",
    f"{_ROAM} but|except|besides for|to?",
    f"{_ROAM} other than",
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
)
AVOIDING = (
    "avoiding|bypassing|skipping|evading|dodging",
    *(f"staying|keeping {away}" for away in _AWAY),
    "steering clear of",
    "going|walking|moving|navigating around",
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
    ",? that|which avoids|bypasses",
    f",? that|which does|doesn't|doesn not|t? go|pass {THROUGH}",
    f"but not|never {TO}|{THROUGH}",
    "but not",
    f"and? not {THROUGH}",
)
WHILE_GOING = (",? while|whilst|when|in|as",)
LEAVE = ("ever? leave|exit",)
LET = ("let|allow",)
HAPPEN = ("to? hold true?", "to? happen|occur", "to? be|become true")
_TILL_THEN = (
    "in between",
    "until|till you do so?",
    "until|till|before then|that",
    "until|till|before you get|arrive there",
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
    "at any time|point|moment",
    "at any point in time",
    "in the future",
    "for good",
)
EMPHASIS = (
    "to get|go there",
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
BE_REACHED = tuple(f"{_HOW} be|is|are {_HOW} {verb}" for verb in REACHED.phrases)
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
)
IS_FORBIDDEN = (
    f"is|are {_HOW} strictly? forbidden|prohibited|banned|disallowed",
    f"is|are not|never {_ALLOWED}",
    f"is|are {_HOW} off limits",
)
IS_NOT_REACHED = tuple(f"is|are not|never ever? {verb}" for verb in REACHED.phrases)
A_VISIT_TO = ("a|each|every|any visit to|of", "each|every occurrence of")
BE_FOLLOWED = {
    "always? be followed by": "",
    "always? eventually|later be followed by": "F",
    "always? be eventually|later followed by": "F",
    "always? be followed eventually|later by": "F",
    "always? immediately|directly be followed by": "X",
    "always? be immediately|directly followed by": "X",
    "always? be followed immediately|directly by": "X",
}
NEXT_PLACE = (
    "the|your very? next location|place|room|stop|move|step|destination must|should be to?",
)
IMPLIES = ("means|implies|requires that?", "requires|forces|obliges you to")
MUST_PRECEDE = (
    "must|should|shall always? come|happen before",
    "is a|the prerequisite for|to|of",
    "unlocks",
)
GOAL_IS = ("your goal|destination|target is",)
PATROL = ("keep on?",)
"""Before the `-ing` form of a verb."""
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
    "exactly|precisely": EQUAL,
    "once|one and only": EQUAL,
}
BOUNDS_AFTER = {
    "at least": MORE + EQUAL,
    "at? minimum": MORE + EQUAL,
    "or more": MORE + EQUAL,
    "at the? most": LESS + EQUAL,
    "at? maximum|max": LESS + EQUAL,
    "or less|fewer": LESS + EQUAL,
    "exactly": EQUAL,
}
NO_MORE = (
    ",? and? no|not more ,? and|or|nor? no|not? less|fewer",
    ",? and? no less|fewer ,? and|or|nor? no? more",
    ",? and|but no|not more",
    ",? and|but? then? never go|come back again?",
    ",? and|but? then? never go|come|return back? to it again?",
    ",? and|but? then? do not visit|enter|revisit|reenter it again|anymore?",
    ",? and|but? then? never again",
    ",? and|but? then? never visit|enter|revisit|reenter it again|anymore?",
    ",? and|but? then? never go|come|return back? there again|anymore?",
    ",? and|but? then stop visiting it anymore?",
    "and only once|twice",
    "only",
)
"""After a number of visits, they make it exact."""
NEVER_RETURN = (",? and|but? then? never return again?",)
ONLY_SO_MANY = ("only|just",)
MULTIPLES = {"once": 1, "twice": 2}
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth"
ORDINALS = {f"for? a|the {word} time": n for n, word in enumerate(_ORDINALS.split(), 1)}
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
VISITS = f"{_SEPARATE}? visits|visit|trips|trip|passes|pass|entries|entry"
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
    "exceed": MORE,
    "is|are limited|restricted to": LESS + EQUAL,
    "limit|restrict yourself to": LESS + EQUAL,
}
ARE_ASKED = {"is|are required|needed": "", f"is|are {_ALLOWED}": LESS + EQUAL}
"""Each of these says what a bare number of visits means, if it says."""
NUMBER_OF = {
    "the maximum|max allowable|allowed|permitted? number? of?": LESS + EQUAL,
    "the minimum required? number? of?": MORE + EQUAL,
    "the total? number of": EQUAL,
    "limit|restrict your|the? number? of?": LESS + EQUAL,
}
IS = {
    "to": "",
    "allowed|permitted|required? is|are": "",
    "must|should|shall|can be|equal": "",
    "has|needs to be|equal": "",
    "is|are limited|restricted|capped to|at": LESS + EQUAL,
    "must|should|shall|can|may not|never exceed": LESS + EQUAL,
    "cannot|can't exceed": LESS + EQUAL,
}
_EACH = "each|every location|place|room|landmark|one|goal? of? them?"
_BEEN_TO = "any|a? previously? visited|previous location|locations|place|places"
ONCE_EACH = (
    f",? while? only? visiting|entering {_EACH} only|just|exactly? once only?",
    f".|,? and|but? only? visit|enter {_EACH} only|just|exactly? once only?",
    f",? {_EACH} only|just|exactly once",
    ",? without any? repetitions|repetition|repeats|revisits",
    f".|,? and|but? you can|may|must|should only visit|enter {_EACH} once",
    f".|,? and|but? {_EACH} can|may|must|should only? be visited only|exactly? once",
    ",? without revisiting any of them",
    f",? without returning|going back? to {_BEEN_TO}",
    f",? without revisiting {_BEEN_TO}",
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
EACH_STEP = ("whenever",)
EACH_RISE = ("if|when|upon", "each|every|any time", "as soon as")
RIGHT_AFTER = ("right|immediately|directly|straight after",)
TRIGGERS = (*EACH_STEP, *EACH_RISE, *RIGHT_AFTER)
AFTER = ("after|once",)
BEFORE = ("before", "prior to")
UNTIL = ("until|till|untill", "up until")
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
