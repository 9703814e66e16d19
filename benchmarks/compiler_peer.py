"""Runs one translation by a peer, for compiler.py. It needs the peer, not rewardspec.

The formula comes on standard input, in our spelling. The result is one line of JSON.
"""

import json
import re
import resource
import sys
import time


def cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def for_spot(formula: str) -> str:
    """Spot's `X` is weak, and its strong next is `X[!]`. Its bounds take the same mark."""

    def step(match: re.Match[str]) -> str:
        weak, steps = match[1], match[2] or ""
        return f"X[{steps}]".removesuffix("[]") if weak else f"X[{steps}!]"

    formula = re.sub(r"F\[<=(\d+)\]", r"F[0:\1!]", formula)
    return re.sub(r"\b(W?)X\b(?:\[(\d+)\])?", step, formula)


def main(peer: str, text: str) -> object:
    if peer == "mona":
        from ltlf2dfa.parser.ltlf import LTLfParser

        parser = LTLfParser()
        start = cpu_seconds()
        output = parser(text).to_dfa(mona_dfa_out=True)
        return {"seconds": cpu_seconds() - start} if output and "DFA" in output else None

    import spot

    if peer == "spot-hoa":
        automata = (spot.ltlf_to_mtdfa_compose(for_spot(line)) for line in text.splitlines())
        return [automaton.as_twa().to_str("hoa") for automaton in automata]
    translate = spot.ltlf_to_mtdfa_compose if peer == "spot-compose" else spot.ltlf_to_mtdfa
    spot.minimize_mtdfa(translate("a U b"))  # warm, as we are
    start = cpu_seconds()
    spot.minimize_mtdfa(translate(for_spot(text)))
    return {"seconds": cpu_seconds() - start}


if __name__ == "__main__":
    print(json.dumps(main(sys.argv[1], sys.stdin.read())))
