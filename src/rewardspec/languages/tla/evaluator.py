"""Evaluating TLA+ expressions. A name is a definition, a variable, or an atom of the labels."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from math import prod
from typing import Any, TypeVar

from lark import Token, Tree

from rewardspec.atoms import Constant
from rewardspec.budget import working_on
from rewardspec.errors import SpecError, did_you_mean
from rewardspec.languages.logic.formulas import BOTTOM, TOP, Formula, negated
from rewardspec.languages.syntax.lexicons import LTL
from rewardspec.languages.syntax.parsing import Walk, each, is_rule, refuse_chain, span
from rewardspec.languages.syntax.scanner import Atom, as_constant
from rewardspec.languages.syntax.source import PlacedError, Source
from rewardspec.languages.tla import outside, sets
from rewardspec.languages.tla.tokens import RELATIONS, is_marked, is_quoted, name_of, set_operator
from rewardspec.languages.tla.values import (
    Cases,
    Finite,
    Function,
    NoDomainError,
    Unbounded,
    Unknown,
    Use,
    Value,
    ValueKindError,
    Values,
    compare,
    compare_labels,
    is_boolean,
    unchanged,
)

Kind = TypeVar("Kind")

_CUSTOMARY = {"Init", "Next", "Spec", "TypeOK", "TypeInvariant", "vars"}
# With their numbers of arguments.
_STANDARD = {"Cardinality": 1, "IsFiniteSet": 1, "Assert": 2, "Print": 2, "PrintT": 1, "TLCEval": 1}
_LATER = object()  # the meaning of a name of a LET before its definition ends

State = Mapping[tuple[str, bool], Constant]
"""The values of some variables, unprimed or primed."""


class UndecidedError(PlacedError):
    """The value depends on a variable without a domain or, in one `State`, on later states."""


@dataclass(frozen=True)
class Context:
    """The names in scope, and whether we are in an action, under a prime, or listing values.

    With a `state`, the expression is evaluated there, and not on every trace.
    """

    names: Mapping[str, Any] = field(default_factory=dict)
    in_action: bool = False
    primed: bool = False
    in_set: bool = False
    state: State | None = None


@dataclass(frozen=True)
class Macro:
    """A definition or an argument. It is evaluated where it is used, since a prime may apply."""

    body: Any
    names: Mapping[str, Any]
    parameters: tuple[str, ...] = ()

    def applied(self, arguments: Sequence[Any], caller: Context) -> Context:
        """The context of the body."""
        given = dict(zip(self.parameters, (Macro(a, caller.names) for a in arguments), strict=True))
        return replace(caller, names={**self.names, **given} if given else self.names)


def is_step(operator: Token, operand: Any) -> bool:
    """Whether the two make `[][A]_v` or `<><<A>>_v`."""
    opening = "OPEN_SQUARE" if operator.type == "ALWAYS" else "OPEN_TUPLE"
    return is_rule(operand, "action") and operand.children[0].type == opening


def is_other(guard: Any) -> bool:
    return isinstance(guard, Token) and guard.type == "OTHER"


def arms_of(case: Sequence[Any]) -> list[tuple[Any, Any]]:
    """The guard and the value of each arm of a `CASE`. The guard of `OTHER` is `None`."""
    return [(None if is_other(g) else g, v) for g, v in zip(case[1::4], case[3::4], strict=True)]


def _is_binding(syntax: Any) -> bool:
    is_membership = is_rule(syntax, "membership") and syntax.children[1].type == "IN"
    return is_membership and bool(name_of(syntax.children[0])) and not is_quoted(syntax.children[0])


def _is_logical(name: str) -> bool:
    is_keyword = LTL.keyword(name) not in (None, "RELEASE", "START", "FINAL")
    return is_keyword or not name.strip(LTL.operator_letters)


class Evaluator:
    """Evaluates the trees of tla.lark: one method for each rule, which gives a value or a formula.

    Attributes:
        defined: The names of all the definitions, in scope yet or not.
        domains: The values of each variable that has a domain. `pc[1]` is a variable.
        indices: The indices of each variable that is declared as a function.
        imports: The other modules from which the text takes names.
        dropped: The places of the fairness conditions that count as `TRUE`.
    """

    def __init__(self, source: Source, defined: set[str], imports: list[str]) -> None:
        self.source, self.defined, self.imports = source, defined, imports
        self.dropped: set[tuple[int, int]] = set()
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
            if syntax.type == "NUMBERS":
                return Unbounded(str(syntax))
            if syntax.type == "FAIRNESS":
                if span(syntax) not in self.dropped:
                    raise ValueKindError(outside.FAIRNESS.format(syntax))
                return self.values.boolean(TOP)
            constant = as_constant(syntax) if syntax.type == "NUMBER" else syntax.type == "TRUE"
            if isinstance(constant, str):
                raise ValueKindError("This number is too large. Use a finite one.")
            return {constant: TOP}
        except ValueKindError as error:
            raise self._placed(error, syntax) from None

    def truth(self, syntax: Any, context: Context) -> Walk[Formula]:
        return self._as(Values.truth, syntax, context)

    def finite(self, syntax: Any, context: Context) -> Walk[Finite]:
        return self._as(sets.as_finite, syntax, context)

    def members(self, syntax: Any, context: Context) -> Walk[sets.Set]:
        return self._as(sets.as_set, syntax, context)

    def unfolded(self, syntax: Any, context: Context) -> tuple[Any, Context]:
        """What an expression stands for, once brackets, `LET` and definitions are seen through."""
        while True:
            self.values.spend(1)
            token, *rest = syntax.children if is_rule(syntax, "call") else [syntax]
            meaning = None if is_quoted(token) else context.names.get(name_of(token))
            if isinstance(meaning, Macro) and len(meaning.parameters) == len(rest[1::2]):
                syntax, context = meaning.body, meaning.applied(rest[1::2], context)
            elif is_rule(syntax, "group"):
                syntax = syntax.children[1]
            elif is_rule(syntax, "let"):
                syntax, context = syntax.children[-1], self._within(context, syntax.children[1:-2])
            else:
                return syntax, context

    def macro(self, definition: Any, names: Mapping[str, Any]) -> Macro:
        name, *parameters, _, body = definition.children
        self.require_fresh(name)
        self.values.spend(len(names) // 8)
        return Macro(body, dict(names), tuple(map(name_of, parameters[1::2])))

    def call(self, context: Context, token: Token, *bracketed: Any) -> Walk[Value]:
        name, arguments = name_of(token), bracketed[1::2]
        if is_quoted(token):
            if arguments:
                raise ValueKindError('Quotes go round the whole predicate, as in "At(hall)".')
            return Unknown(name, span(token), context.primed, quoted=True)
        meaning = context.names.get(name)
        if meaning is _LATER or (meaning is None and name in self.defined):
            raise ValueKindError(
                f"{name} is used before its definition ends. Move it up, and avoid recursion."
            )
        if meaning is None:
            if _STANDARD.get(name) == len(arguments) and name not in self.names.declared:
                return (yield from self._standard(name, arguments, context))
            self._require_atom(name, context, is_call=bool(arguments))
            objects = yield from self._objects(arguments, context)
            if "." in name:
                self.names.use(name.partition(".")[0], Use.INDEXED, span(token))
            whole = Atom(name, tuple(map(str, objects))).name()
            if context.state and (whole, context.primed) in context.state:
                return {context.state[whole, context.primed]: TOP}
            is_whole = bool(arguments) or is_marked(token)
            return self._variable(whole, token, context.primed, compound=is_whole)
        if arguments and name in self.names.constants:
            raise ValueKindError(
                f"The constant operator {name} has no value. Define it, as in {name}(x) == ..."
            )
        parameters = getattr(meaning, "parameters", ())
        if len(arguments) != len(parameters):
            raise ValueKindError(f"{name} takes {len(parameters)} arguments.")
        if not isinstance(meaning, Macro):
            return meaning  # type: ignore[no-any-return]
        return (yield self.value(meaning.body, meaning.applied(arguments, context)))  # type: ignore[no-any-return]

    def _standard(self, name: str, arguments: Sequence[Any], context: Context) -> Walk[Value]:
        argument = arguments[0]
        if name == "PrintT":
            return self.values.boolean(TOP)
        if name in ("Print", "TLCEval"):
            return (yield self.value(arguments[-1], context))  # type: ignore[no-any-return]
        if name == "Assert":
            return self.values.boolean((yield self.truth(argument, context)))
        if name == "IsFiniteSet":
            is_finite = isinstance((yield self.members(argument, context)), Finite)
            return self.values.boolean(TOP if is_finite else BOTTOM)
        return sets.cardinality(self.values, (yield self.finite(argument, context)))

    def let(self, context: Context, *parts: Any) -> Walk[Value]:
        return (yield self.value(parts[-1], self._within(context, parts[1:-2])))  # type: ignore[no-any-return]

    def _within(self, context: Context, definitions: Sequence[Any]) -> Context:
        own = [name_of(definition.children[0]) for definition in definitions]
        names = {**dict.fromkeys(own, _LATER), **context.names}
        for name, definition in zip(own, definitions, strict=True):
            names[name] = self.macro(definition, names)
        return replace(context, names=names)

    def indexed(self, context: Context, operand: Any, *bracketed: Any) -> Walk[Value]:
        whole = yield self.value(operand, context)
        (index,) = yield from self._objects(bracketed[1::2], context)
        if isinstance(whole, Unknown):
            self.names.use(whole.name, Use.INDEXED, whole.place)
            return self._variable(f"{whole.name}[{index}]", operand, whole.primed, compound=True)
        if not isinstance(whole, Function):
            raise ValueKindError(
                "This takes no index. Declare it as a function: pc \\in [1..2 -> 0..5]"
            )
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
        if name in declared or name.partition(".")[0] in declared:
            return
        if is_call and name in outside.SEQUENCE_OPERATORS:
            raise ValueKindError(
                f"{outside.SEQUENCE.format(name)} Write {name}(x) == ... or, for a predicate of "
                f"the labels, declare VARIABLE {name}."
            )
        if is_call and name in outside.OF_TLC:
            raise ValueKindError(outside.OF_TLC[name])
        if self.imports and name not in self.names.listed:
            raise ValueKindError(
                f"{name} is not declared here, and EXTENDS or INSTANCE does not read the module "
                f"{' or '.join(self.imports[:4])}. Copy its definitions and declarations here."
            )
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

    def functions(self, context: Context, *bracketed: Any) -> Walk[Value]:
        raise ValueKindError(outside.FUNCTIONS)

    def enumeration(self, context: Context, *bracketed: Any) -> Walk[Finite]:
        members = yield from self._values(replace(context, in_set=True), *bracketed[1:-1:2])
        return sets.collected(self.values, ((member, TOP) for member in members))

    def comprehension(self, context: Context, *bracketed: Any) -> Walk[Finite]:
        """`{x \\in S : P}`, or `{e : x \\in S}`."""
        first, *rest = bracketed[1::2]
        if _is_binding(first) and len(rest) == 1:
            return (yield from self._filtered(context, first, rest[0]))
        if not all(map(_is_binding, rest)):
            raise ValueKindError("Write {x \\in S : P}, or {e : x \\in S, y \\in T}.")
        members = []
        for inner, when in (yield from self.instances(context, rest, bracketed)):
            members.append(((yield self.value(first, inner)), when))
        return sets.collected(self.values, members)

    def choose(
        self, context: Context, _: Token, binding: Any, _colon: Token, body: Any
    ) -> Walk[Value]:
        if len(binding.children) > 3:
            raise ValueKindError("CHOOSE takes one name, as in CHOOSE x \\in S : P.")
        return sets.least(self.values, (yield from self._filtered(context, binding, body)))

    def _filtered(self, context: Context, binding: Any, body: Any) -> Walk[Finite]:
        members = []
        for inner, when in (yield from self.instances(context, [binding], (binding, body))):
            holds = self.formulas.and_(when, (yield self.truth(body, inner)))
            members.append((inner.names[name_of(binding.children[0])], holds))
        return sets.collected(self.values, members)

    def interval(self, context: Context, first: Any, dots: Token, last: Any) -> Walk[Value]:
        return sets.interval(self.values, *(yield from self._values(context, first, last)))

    def set_operation(self, context: Context, left: Any, symbol: Token, right: Any) -> Walk[Value]:
        sides = yield from each(self.members(side, context) for side in (left, right))
        return sets.combined(self.values, set_operator(symbol), *sides)

    def inclusion(self, context: Context, left: Any, _symbol: Token, right: Any) -> Walk[Formula]:
        sides = yield from each(self.members(side, context) for side in (left, right))
        return sets.is_subset(self.values, *sides)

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
        relation = RELATIONS[symbol]
        if (is_marked(left) or is_marked(right)) and all(isinstance(s, Unknown) for s in sides):
            return compare_labels(self.values, relation, *sides)
        if relation not in ("=", "!=") or not any(isinstance(side, Finite) for side in sides):
            return compare(self.values, relation, *sides)
        a, b = (sets.as_finite(self.values, side) for side in sides)
        same = self.formulas.and_(
            *(sets.is_subset(self.values, *pair) for pair in [(a, b), (b, a)])
        )
        return same if relation == "=" else negated(same)

    def membership(self, context: Context, element: Any, symbol: Token, of: Any) -> Walk[Formula]:
        elements = [(yield self.value(element, context))]
        if is_rule(of, "functions"):
            indices = yield self.finite(of.children[1], context)
            (whole,), of = elements, of.children[3]
            if not isinstance(whole, Function) or whole.entries.keys() != set(indices.members):
                raise ValueKindError(outside.FUNCTIONS)
            elements = list(whole.entries.values())
        members = yield self.members(of, context)
        holds = self.formulas.all_of(sets.contains(self.values, members, e) for e in elements)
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
            return self.values.iff(premises[0], conclusion)
        if chain[1].type == "IMPLIES":
            return formulas.implies(formulas.all_of(premises), conclusion)
        self._outside_action(context, chain[1])
        return formulas.always(formulas.implies(premises[0], formulas.eventually(conclusion)))

    def temporal(self, context: Context, operator: Token, operand: Any) -> Walk[Formula]:
        self._outside_action(context, operator)
        formulas, (operand, context) = self.formulas, self.unfolded(operand, context)
        build = formulas.always if operator.type == "ALWAYS" else formulas.eventually
        if not is_step(operator, operand):
            return build((yield self.truth(operand, context)))
        step = yield self.truth(operand, replace(context, in_action=True))
        if operator.type == "ALWAYS":
            return build(formulas.or_(formulas.final(), step))
        return build(formulas.and_(negated(formulas.final()), step))

    def action(
        self, context: Context, opening: Token, action: Any, close: Token, subscript: Any
    ) -> Walk[Formula]:
        """`[A]_v` and `<<A>>_v`."""
        stutters = yield from self.unchanged(context, close, subscript)
        allowed = yield self.truth(action, context)
        if opening.type == "OPEN_SQUARE":
            return self.formulas.or_(stutters, allowed)
        return self.formulas.and_(negated(stutters), allowed)

    def conditional(self, context: Context, *chain: Any) -> Walk[Value]:
        return self._branching(context, [(chain[1], chain[3]), (None, chain[5])], "THEN and ELSE")

    def case(self, context: Context, *chain: Any) -> Walk[Value]:
        for guard in chain[1:-4:4]:
            if is_other(guard):
                raise self.error("OTHER takes all that is left. Make it the last arm.", guard)
        return self._branching(context, arms_of(chain), "The arms of a CASE")

    def _branching(self, context: Context, arms: list[tuple[Any, Any]], what: str) -> Walk[Value]:
        """The value of the first arm whose guard holds. A guard of `None` always does."""
        values, formulas = self.values, self.formulas
        taken, branches, none_before = [], [], TOP
        for guard, branch in arms:
            holds = TOP if guard is None else (yield self.truth(guard, context))
            taken.append(formulas.and_(none_before, holds))
            none_before = formulas.and_(none_before, negated(holds))
            branches.append((yield self.value(branch, context)))
        are_sets = all(isinstance(branch, Finite) for branch in branches)
        if all(isinstance(b, Unknown) and b.name in self.names.listed for b in branches):
            branches = [{values.constant(branch): TOP} for branch in branches]
        elif all(is_boolean(b) or (isinstance(b, Unknown) and not b.quoted) for b in branches):
            branches = [values.boolean(values.truth(branch)) for branch in branches]
        tables = [branch.cases if are_sets else values.cases(branch) for branch in branches]
        if len(set(map(is_boolean, filter(None, tables)))) > 1:
            raise ValueKindError(f"{what} must all be formulas, or all be values.")
        merged = values.merged(
            (constant, formulas.and_(is_taken, when))
            for is_taken, table in zip(taken, tables, strict=True)
            for constant, when in table.items()
        )
        return Finite.of(merged) if are_sets else merged

    def quantified(self, context: Context, quantifier: Token, *rest: Any) -> Walk[Formula]:
        formulas, instances = self.formulas, []
        is_all = quantifier.type == "FORALL"
        for inner, when in (yield from self.instances(context, rest[:-2:2], (quantifier, *rest))):
            holds = yield self.truth(rest[-1], inner)
            instances.append(
                formulas.implies(when, holds) if is_all else formulas.and_(when, holds)
            )
        return formulas.all_of(instances) if is_all else formulas.any_of(instances)

    def instances(
        self, context: Context, bindings: Sequence[Any], whole: Sequence[Any]
    ) -> Walk[Iterator[tuple[Context, Formula]]]:
        """For each choice of values, the context of the body, and when they are in their sets."""
        domains: dict[str, Cases] = {}
        for *variables, _, domain in (binding.children for binding in bindings):
            finite = yield self.finite(domain, context)
            self.values.spend(len(finite.members) // 8)
            self.names.list_members(finite.members)
            for token in variables[::2]:
                self.require_fresh(token)
                domains[name_of(token)] = finite.cases
        start, end = span(whole[0])[0], span(whole[-1])[1]
        with working_on(lambda: f"the expansion of `{self.source.excerpt(start, end)}`"):
            self.values.spend(prod(map(len, domains.values())) * (1 + len(context.names) // 8))

        def instance(choice: tuple[Constant, ...]) -> tuple[Context, Formula]:
            chosen = dict(zip(domains, choice, strict=True))
            names = {**context.names, **{name: {value: TOP} for name, value in chosen.items()}}
            when = self.formulas.all_of(domains[name][value] for name, value in chosen.items())
            return replace(context, names=names), when

        return map(instance, product(*domains.values()))

    def require_fresh(self, token: Token) -> None:
        if name_of(token) in self.names.declared:
            raise self.error(f"{token} is a variable already. Choose another name here.", token)

    def _as(self, kind: Callable[[Values, Any], Kind], syntax: Any, context: Context) -> Walk[Kind]:
        value = yield self.value(syntax, context)
        try:
            return kind(self.values, value)
        except ValueKindError as error:
            raise self._placed(error, syntax) from None

    def _placed(self, error: ValueKindError, syntax: Any) -> PlacedError:
        kind = UndecidedError if isinstance(error, NoDomainError) else PlacedError
        return kind(str(error), self.source.text, *span(syntax), self.source.name)

    def _values(self, context: Context, *syntaxes: Any) -> Walk[list[Any]]:
        return each(self.value(syntax, context) for syntax in syntaxes)

    def _truths(self, context: Context, chain: tuple[Any, ...]) -> Walk[list[Formula]]:
        return each(self.truth(syntax, context) for syntax in chain[::2])

    def _outside_action(self, context: Context, operator: Token) -> None:
        if context.in_action:
            raise self.error(
                f"{operator} cannot stand inside an action. Move it outside.", operator
            )
        if context.state is not None:
            raise NoDomainError(f"{operator} is about later states.")
