"""Evaluating TLA+ expressions. A name is a definition, a variable, or an atom of the labels."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from math import prod
from typing import Any

from lark import Token, Tree

from rewardspec.budget import working_on
from rewardspec.errors import SpecError, did_you_mean
from rewardspec.languages.logic.formulas import TOP, Formula, negated
from rewardspec.languages.syntax.lexicons import LTL
from rewardspec.languages.syntax.parsing import Walk, each, is_rule, refuse_chain, span
from rewardspec.languages.syntax.scanner import Atom, as_constant
from rewardspec.languages.syntax.source import Source
from rewardspec.languages.tla.syntax import RELATIONS, is_quoted, name_of
from rewardspec.languages.tla.values import (
    Finite,
    Function,
    Unknown,
    Use,
    Value,
    ValueKindError,
    Values,
    compare,
    is_boolean,
    is_member,
    unchanged,
)

_CUSTOMARY = {"Init", "Next", "Spec", "TypeOK", "TypeInvariant", "vars"}


@dataclass(frozen=True)
class Context:
    """The names in scope, and whether we are in an action, under a prime, or listing values."""

    names: Mapping[str, Any] = field(default_factory=dict)
    in_action: bool = False
    primed: bool = False
    in_set: bool = False


@dataclass(frozen=True)
class Macro:
    """A definition or an argument. It is evaluated where it is used, since a prime may apply."""

    body: Any
    names: Mapping[str, Any]
    parameters: tuple[str, ...] = ()


def _is_logical(name: str) -> bool:
    is_keyword = LTL.keyword(name) not in (None, "RELEASE", "START", "FINAL")
    return is_keyword or not name.strip(LTL.operator_letters)


class Evaluator:
    """Evaluates the trees of tla.lark: one method for each rule, which gives a value or a formula.

    Attributes:
        defined: The names of all the definitions, in scope yet or not.
        domains: The values of each variable that has a domain. `pc[1]` is a variable.
        indices: The indices of each variable that is declared as a function.
    """

    def __init__(self, source: Source, defined: set[str]) -> None:
        self.source, self.defined = source, defined
        self.domains: dict[str, Finite] = {}
        self.indices: dict[str, Finite] = {}
        self.values = Values(len(source.text))
        self.formulas, self.names = self.values.formulas, self.values.names

    def value(self, syntax: Any, context: Context) -> Walk[Value]:
        self.values.spend(2)
        try:
            if isinstance(syntax, Tree):
                result = yield from getattr(self, syntax.data)(context, *syntax.children)
                return self.values.boolean(result) if isinstance(result, Formula) else result
            if syntax.type == "ATOM":
                return (yield from self.call(context, syntax))
            if syntax.type == "BOOLEAN":
                return Finite((False, True))
            constant = as_constant(syntax) if syntax.type == "NUMBER" else syntax.type == "TRUE"
            if isinstance(constant, str):
                raise ValueKindError("This number is too large. Use a finite one.")
            return {constant: TOP}
        except ValueKindError as error:
            raise self.error(str(error), syntax) from None

    def truth(self, syntax: Any, context: Context) -> Walk[Formula]:
        value = yield self.value(syntax, context)
        try:
            return self.values.truth(value)
        except ValueKindError as error:
            raise self.error(str(error), syntax) from None

    def finite(self, syntax: Any, context: Context) -> Walk[Finite]:
        value = yield self.value(syntax, context)
        if not isinstance(value, Finite):
            problem = 'Expected a finite set: 0..5, {"red", "green"}, BOOLEAN or a type of objects.'
            if name := name_of(syntax):
                problem += f" To define one, write {name} == 0..5 above."
            raise self.error(problem, syntax)
        return value

    def call(self, context: Context, token: Token, *bracketed: Any) -> Walk[Value]:
        name, arguments = name_of(token), bracketed[1::2]
        if is_quoted(token):
            if arguments:
                raise ValueKindError('Quotes go round the whole predicate, as in "At(hall)".')
            return Unknown(name, span(token), context.primed, quoted=True)
        meaning = context.names.get(name)
        if meaning is None:
            self._require_atom(name, context, is_call=bool(arguments))
            objects = yield from self._objects(arguments, context)
            if "." in name:
                self.names.use(name.partition(".")[0], Use.INDEXED, span(token))
            whole = Atom(name, tuple(map(str, objects))).name()
            return self._variable(whole, token, context.primed, compound=bool(arguments))
        parameters = getattr(meaning, "parameters", ())
        if len(arguments) != len(parameters):
            raise ValueKindError(f"{name} takes {len(parameters)} arguments.")
        if not isinstance(meaning, Macro):
            return meaning  # type: ignore[no-any-return]
        given = dict(zip(parameters, (Macro(a, context.names) for a in arguments), strict=True))
        names = {**meaning.names, **given} if given else meaning.names
        return (yield self.value(meaning.body, replace(context, names=names)))  # type: ignore[no-any-return]

    def indexed(self, context: Context, operand: Any, *bracketed: Any) -> Walk[Value]:
        whole = yield self.value(operand, context)
        (index,) = yield from self._objects(bracketed[1::2], context)
        if isinstance(whole, Unknown):
            self.names.use(whole.name, Use.INDEXED, whole.place)
            return self._variable(f"{whole.name}[{index}]", operand, whole.primed, compound=True)
        if not isinstance(whole, Function):
            raise ValueKindError("This takes no index. Declare it, as in: pc \\in [1..2 -> 0..5]")
        if index not in whole.entries:
            shown = ", ".join(map(str, list(whole.entries)[:8]))
            raise ValueKindError(f"There is no entry {index!r}. The indices start with {shown}.")
        return whole.entries[index]

    def _objects(self, arguments: Iterable[Any], context: Context) -> Walk[list[Any]]:
        objects = yield from self._values(replace(context, in_set=True), *arguments)
        return [self.values.constant(value, Use.OBJECT) for value in objects]

    def _variable(self, name: str, syntax: Any, primed: bool, *, compound: bool) -> Value:
        if name in self.domains:
            return self.values.variable(name, self.domains[name], primed)
        if name not in self.indices:
            return Unknown(name, span(syntax), primed, compound=compound)
        entries = {index: f"{name}[{index}]" for index in self.indices[name].members}
        return Function(
            {i: self.values.variable(e, self.domains[e], primed) for i, e in entries.items()}
        )

    def _require_atom(self, name: str, context: Context, *, is_call: bool) -> None:
        """Refuse a name without a definition, unless it can only be an atom of the labels."""
        declared = self.names.declared
        if name in self.defined:
            raise ValueKindError(
                f"{name} is used before its definition ends. Move it up, and avoid recursion."
            )
        if name in declared or name.partition(".")[0] in declared:
            return
        # The operators of TLA+ and its modules have capitals. A predicate of the labels has none.
        if is_call and (name[0].isupper() or name == "unchanged" or _is_logical(name)):
            remedy = "Write [] <> ~ /\\ \\/ =>" if _is_logical(name) else f"Write {name}(x) == ..."
            raise ValueKindError(
                f"The operator {name} is not defined. {remedy} or, for a predicate of the labels, "
                f"declare VARIABLE {name}."
            )
        if context.in_set or name in self.names.listed:
            return
        if declared:
            hint = did_you_mean(name, [*declared, *context.names])
            remedy = "Define it, add it to VARIABLES, or put text in quotes."
            raise ValueKindError(f"{name} is not declared.{hint} {remedy}")
        if name in _CUSTOMARY:
            example = "<<x, y>>" if name == "vars" else "..."
            raise ValueKindError(
                f'{name} is not defined. Write {name} == {example} above, or "{name}" for a '
                "proposition."
            )

    def error(self, message: str, syntax: Any) -> SpecError:
        return self.source.error(message, *span(syntax))

    def group(self, context: Context, _open: Token, inner: Any, _close: Token) -> Walk[Value]:
        return (yield self.value(inner, context))  # type: ignore[no-any-return]

    def sequence(self, context: Context, *bracketed: Any) -> Walk[Value]:
        entries = yield from self._values(context, *bracketed[1::2])
        return Function(dict(enumerate(entries, 1)))

    def enumeration(self, context: Context, *bracketed: Any) -> Walk[Finite]:
        members = yield from self._values(replace(context, in_set=True), *bracketed[1:-1:2])
        constants = tuple(map(self.values.constant, members))
        if len({isinstance(constant, bool) for constant in constants}) > 1:
            raise ValueKindError(
                "This set mixes TRUE or FALSE with other values. Keep to one kind."
            )
        return Finite(constants)

    def interval(self, context: Context, first: Any, dots: Token, last: Any) -> Walk[Value]:
        low, high = map(self.values.constant, (yield from self._values(context, first, last)))
        if type(low) is not int or type(high) is not int:
            raise ValueKindError(
                "The ends of an interval are whole numbers. Define each, as in N == 5."
            )
        with working_on(f"the domain {low}..{high}"):
            self.values.spend(max(0, high - low))
        return Finite(tuple(range(low, high + 1)))

    def primed(self, context: Context, operand: Any, prime: Token) -> Walk[Value]:
        if context.primed:
            raise self.error("Double primes are not supported. A step relates two states.", prime)
        if not context.in_action:
            problem = "makes a bare action. Put it inside [][A]_v or <><<A>>_v."
            raise self.error(f"A prime {problem}" if prime == "'" else f"{prime} {problem}", prime)
        return (yield self.value(operand, replace(context, primed=True)))  # type: ignore[no-any-return]

    def unchanged(self, context: Context, keyword: Token, operand: Any) -> Walk[Formula]:
        after = yield from self.primed(context, operand, keyword)
        before = yield self.value(operand, context)
        return unchanged(self.values, after, before)

    def minus(self, context: Context, _sign: Token, operand: Any) -> Walk[Value]:
        return self.values.calculate("-", {0: TOP}, (yield self.value(operand, context)))

    def arithmetic(self, context: Context, left: Any, symbol: Token, right: Any) -> Walk[Value]:
        return self.values.calculate(symbol, *(yield from self._values(context, left, right)))

    def comparison(self, context: Context, left: Any, symbol: Token, right: Any) -> Walk[Formula]:
        if is_quoted(left) and is_quoted(right):
            raise ValueKindError("Both sides are text. Write a variable's name without quotes.")
        sides = yield from self._values(context, left, right)
        return compare(self.values, RELATIONS[symbol], *sides)

    def membership(self, context: Context, element: Any, symbol: Token, of: Any) -> Walk[Formula]:
        elements = [(yield self.value(element, context))]
        if is_rule(of, "functions"):
            indices, finite = yield from each(self.finite(s, context) for s in of.children[1::2])
            (whole,) = elements
            if not isinstance(whole, Function) or whole.entries.keys() != set(indices.members):
                raise ValueKindError("A set of functions only declares: put this in TypeOK.")
            elements = list(whole.entries.values())
        else:
            finite = yield self.finite(of, context)
        self.values.spend(len(elements) * len(finite.members) // 8)
        holds = self.formulas.all_of(is_member(self.values, value, finite) for value in elements)
        return holds if symbol.type == "IN" else negated(holds)

    def negation(self, context: Context, _not: Token, operand: Any) -> Walk[Formula]:
        return negated((yield self.truth(operand, context)))

    def conjunction(self, context: Context, *chain: Any) -> Walk[Formula]:
        return self.formulas.all_of((yield from self._truths(context, chain)))

    def disjunction(self, context: Context, *chain: Any) -> Walk[Formula]:
        return self.formulas.any_of((yield from self._truths(context, chain)))

    def arrows(self, context: Context, *chain: Any) -> Walk[Formula]:
        formulas = self.formulas
        refuse_chain(self.source, chain, [token.type for token in chain[1::2]], "IMPLIES")
        *premises, conclusion = yield from self._truths(context, chain)
        if chain[1].type == "IFF":
            return formulas.iff(premises[0], conclusion)
        if chain[1].type == "IMPLIES":
            return formulas.implies(formulas.all_of(premises), conclusion)
        self._outside_action(context, chain[1])
        return formulas.always(formulas.implies(premises[0], formulas.eventually(conclusion)))

    def temporal(self, context: Context, operator: Token, operand: Any) -> Walk[Formula]:
        self._outside_action(context, operator)
        build = self.formulas.always if operator.type == "ALWAYS" else self.formulas.eventually
        return build((yield self.truth(operand, context)))

    def steps(
        self,
        context: Context,
        operator: Token,
        _open: Token,
        action: Any,
        close: Token,
        subscript: Any,
    ) -> Walk[Formula]:
        """`[][A]_v` and `<><<A>>_v`."""
        self._outside_action(context, operator)
        formulas, context = self.formulas, replace(context, in_action=True)
        stutters = yield from self.unchanged(context, close, subscript)
        no_step = formulas.or_(formulas.final(), stutters)
        allowed = yield self.truth(action, context)
        if operator.type == "ALWAYS":
            return formulas.always(formulas.or_(no_step, allowed))
        return formulas.eventually(formulas.and_(negated(no_step), allowed))

    def conditional(self, context: Context, *chain: Any) -> Walk[Value]:
        values, formulas = self.values, self.formulas
        test = yield self.truth(chain[1], context)
        branches = yield from self._values(context, *chain[3::2])
        if all(isinstance(b, Unknown) and b.name in self.names.listed for b in branches):
            branches = [{values.constant(branch): TOP} for branch in branches]
        elif all(is_boolean(b) or (isinstance(b, Unknown) and not b.quoted) for b in branches):
            branches = [values.boolean(values.truth(branch)) for branch in branches]
        tables = [values.cases(branch) for branch in branches]
        if is_boolean(tables[0]) != is_boolean(tables[1]):
            raise ValueKindError("THEN and ELSE must both be formulas, or both be values.")
        return values.merged(
            (constant, formulas.and_(taken, when))
            for taken, table in zip([test, negated(test)], tables, strict=True)
            for constant, when in table.items()
        )

    def quantified(self, context: Context, quantifier: Token, *rest: Any) -> Walk[Formula]:
        contexts = yield from self.instances(context, quantifier, *rest)
        instances = yield from each(self.truth(rest[-1], inner) for inner in contexts)
        join = self.formulas.all_of if quantifier.type == "FORALL" else self.formulas.any_of
        return join(instances)

    def instances(self, context: Context, quantifier: Token, *rest: Any) -> Walk[Iterator[Context]]:
        """The context of a quantifier's body, for each choice of values."""
        *bindings, _, body = rest
        domains: dict[str, tuple[Any, ...]] = {}
        for *variables, _, domain in (binding.children for binding in bindings[::2]):
            finite = yield self.finite(domain, context)
            self.values.spend(len(finite.members) // 8)
            self.names.list_members(finite.members)
            for token in variables[::2]:
                self.require_fresh(token)
                domains[name_of(token)] = finite.members
        with working_on(
            f"the expansion of `{self.source.excerpt(span(quantifier)[0], span(body)[1])}`"
        ):
            self.values.spend(prod(map(len, domains.values())) * (1 + len(context.names) // 8))
        choices = (zip(domains, choice, strict=True) for choice in product(*domains.values()))
        return (
            replace(context, names={**context.names, **{name: {v: TOP} for name, v in choice}})
            for choice in choices
        )

    def require_fresh(self, token: Token) -> None:
        if name_of(token) in self.names.declared:
            raise self.error(f"{token} is a variable already. Choose another name here.", token)

    def _values(self, context: Context, *syntaxes: Any) -> Walk[list[Any]]:
        return each(self.value(syntax, context) for syntax in syntaxes)

    def _truths(self, context: Context, chain: tuple[Any, ...]) -> Walk[list[Formula]]:
        return each(self.truth(syntax, context) for syntax in chain[::2])

    def _outside_action(self, context: Context, operator: Token) -> None:
        if context.in_action:
            raise self.error(
                f"{operator} cannot stand inside an action. Move it outside.", operator
            )
