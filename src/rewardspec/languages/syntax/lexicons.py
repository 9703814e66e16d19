"""The spellings that languages share."""

from rewardspec.languages.syntax.scanner import Lexicon, spellings

PROPOSITIONAL = Lexicon(
    symbols=spellings(
        NOT=r"! ~ ¬ ∼ \neg \lnot",
        AND=r"& && /\ ∧ \land \wedge \&",
        OR=r"| || \/ ∨ \lor \vee",
        IMPLIES=r"-> => --> ==> → ⇒ ⟶ ⟹ ⊃ \to \rightarrow \Rightarrow \implies \longrightarrow",
        IFF=r"<-> <=> <--> <==> ↔ ⇔ ⟷ ⟺ ≡ \iff \leftrightarrow \Leftrightarrow \equiv",
        TRUE=r"⊤ \top",
        FALSE=r"⊥ \bot",
        OPEN="(",
        CLOSE=")",
    ),
    caseless_words=spellings(
        NOT="not", AND="and", OR="or", IMPLIES="implies", IFF="iff", TRUE="true", FALSE="false"
    ),
)

QUANTIFIERS = Lexicon(
    symbols=spellings(
        FORALL=r"∀ \forall",
        EXISTS=r"∃ \exists",
        IN=r"∈ \in",
        COLON=": .",
        COMMA=",",
        OPEN_BRACE=r"{ \{",
        CLOSE_BRACE=r"} \}",
    ),
    words=spellings(FORALL="forall", EXISTS="exists"),
    patterns={"IN": r"(?<=\w\s)in(?=\s*\{|\s+\w+\s*[:.])"},  # elsewhere `in` is a name
)

_STEPS = r"\s*[-+]?[0-9][0-9_.]*\s*"
_RANGE = rf"\s*(?:<=?|>=?|==?|[≤≥]|\\[lg]eq?)?{_STEPS}(?:[,:]{_STEPS})?"
_ENDLESS = rf"\[{_STEPS},\s*\+?(?:inf|∞|\\infty)\s*[\])]"

TEMPORAL = Lexicon(
    symbols=spellings(
        NEXT=r"X[!] ○ ◯ ◦ ⚪ \bigcirc \circ \Circle \ocircle \next",
        WEAK_NEXT=r"● \bullet",
        EVENTUALLY=r"<> ◇ ◊ ♢ ♦ ⋄ ⟐ \Diamond \diamond \lozenge \Finally \eventually",
        ALWAYS=r"[] □ ◻ ☐ ⬜ \Box \square \Globally \always",
        UNTIL=r"\until",
        YESTERDAY=r"⊖ \ominus",
        ONCE=r"⧫ ◆ \blacklozenge \diamondminus",
        HISTORICALLY=r"■ ⊟ \blacksquare \boxminus",
    ),
    words=spellings(
        NEXT="X",
        WEAK_NEXT="WX",
        EVENTUALLY="F",
        ALWAYS="G",
        UNTIL="U",
        RELEASE="R",
        WEAK_UNTIL="W",
        FINAL="final last",
        YESTERDAY="Y",
        WEAK_YESTERDAY="WY",
        ONCE="O",
        HISTORICALLY="H",
        SINCE="S",
        START="start",
    ),
    caseless_words=spellings(
        NEXT="next",
        EVENTUALLY="eventually finally",
        ALWAYS="always globally",
        NEVER="never",
        UNTIL="until",
        RELEASE="release",
        YESTERDAY="yesterday",
        ONCE="once",
        HISTORICALLY="historically",
        SINCE="since",
    ),
    patterns={
        "BOUND": rf"\[{_RANGE}\]|{_ENDLESS}|_\{{(?:\[?{_RANGE}\]?|{_ENDLESS})\}}"
        "|(?<=[FGUOHS◇◊□])(?:<=|≤)[0-9]+",
        # A word would swallow the underscore of a LaTeX subscript.
        "EVENTUALLY": r"F(?=_\{)",
        "ALWAYS": r"G(?=_\{)",
        "UNTIL": r"U(?=_\{)",
    },
    operator_letters="FGX",
    infix_words=spellings(UNTIL="M"),  # `p M q` is `q U (p & q)`: it is in the same fragments.
)

LTL = PROPOSITIONAL | QUANTIFIERS | TEMPORAL
