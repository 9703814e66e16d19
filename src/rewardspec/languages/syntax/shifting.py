"""A quick walk through lark's LALR table, for text without an error.

lark's own loop hashes a rule and compares its name in Python on every reduction, and an atom takes
a reduction for each level of precedence. On a long formula this loop is twice as quick.
"""

from collections.abc import Callable, Iterable
from functools import cache
from itertools import chain
from typing import Any, NamedTuple

from lark import Lark, Token


class _Reduction(NamedTuple):
    """`build` is `None` for a rule that only hands on its one child."""

    size: int
    name: str
    build: Callable[[list[Any]], Any] | None


class Table:
    """For each state and symbol, the state to shift to or the reduction to make."""

    def __init__(self, parser: Lark) -> None:
        setup = parser.parse_interactive("").parser_state.parse_conf

        @cache
        def reduction(rule: Any) -> _Reduction:
            hands_on = len(rule.expansion) == 1 and rule.options.expand1 and not rule.alias
            hands_on = hands_on and not rule.expansion[0].name.startswith("_")
            build = None if hands_on else setup.callbacks[rule]
            return _Reduction(len(rule.expansion), str(rule.origin.name), build)

        self._start, self._end = setup.start_state, setup.end_state
        self._actions: dict[Any, dict[str, Any]] = {
            state: {
                str(symbol): what if isinstance(what, int) else reduction(what)
                for symbol, (_, what) in actions.items()
            }
            for state, actions in setup.states.items()
        }

    def parse(self, tokens: Iterable[Token]) -> Any:
        """The tree that lark would build, or `None` where it would raise an error."""
        actions, states, values = self._actions, [self._start], list[Any]()
        for token in chain(tokens, [None]):
            kind = "$END" if token is None else token.type
            while type(action := actions[states[-1]].get(kind)) is _Reduction:
                size, name, build = action
                if build:
                    kept = len(values) - size
                    values[kept:] = [build(values[kept:])]
                    del states[kept + 1 :]
                    states.append(actions[states[-1]][name])
                else:
                    states[-1] = actions[states[-2]][name]
                if token is None and states[-1] == self._end:
                    return values[-1]
            if action is None:
                break
            states.append(action)
            values.append(token)
        return None
