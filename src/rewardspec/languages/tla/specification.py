"""What a module asks for: its constants, its variables' domains, and the formula that is paid."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from lark import Tree

from rewardspec.atoms import Constant
from rewardspec.languages.logic.formulas import BOTTOM, TOP, Formula
from rewardspec.languages.syntax.parsing import is_rule, run, span
from rewardspec.languages.syntax.scanner import as_constant
from rewardspec.languages.syntax.source import PlacedError, Source
from rewardspec.languages.tla import sets
from rewardspec.languages.tla.evaluator import Context, Evaluator, UndecidedError, is_step
from rewardspec.languages.tla.reachable import Part, Reached, reachable_values
from rewardspec.languages.tla.syntax import Module, Unit
from rewardspec.languages.tla.tokens import is_quoted, name_of
from rewardspec.languages.tla.values import Finite, Unbounded, Unknown, Value

# Not any name that starts so: `TypeA == kind \in {1, 2}` is an ordinary predicate.
_TYPE_INVARIANT = re.compile("Type_?(?:OK|Inv|Invariant|Correct|Correctness|s)", re.IGNORECASE)
_TEMPORAL = ("ALWAYS", "EVENTUALLY", "LEADS_TO")
_MEMBER = re.compile(r'"([^"]+)"|([^,\s][^,]*)')


class _Conjunct(NamedTuple):
    syntax: Any
    context: Context
    always: bool


class Specification(Evaluator):
    """Reads a module's declarations and definitions. `found` has domains beside those it gives."""

    def __init__(self, source: Source, module: Module, found: Reached | None = None) -> None:
        units = self.units = module.units
        self.definitions = {unit.name: unit for unit in reversed(units) if unit.name}
        super().__init__(source, set(self.definitions), module.imports)
        self.paid = self._paid_unit()
        self.used = self._refuse_unreadable(self.paid)
        self.scope: dict[str, Any] = {
            kind: Finite(tuple(map(as_constant, members)))
            for kind, members in source.objects.items()
        }
        for finite in self.scope.values():
            self.names.list_members(finite.members)
        self.promised: set[str] = set()  # the constants whose definitions are still to come
        for unit in units:
            self._read(unit)

        definition = self.scope.get(self.paid.name)
        root = (definition.body, definition.names) if definition else (self.paid.syntax, self.scope)
        self.root, self.context = root[0], Context(root[1])
        self.conjuncts = self._with_domains(self.root, self.context, always=False)
        self._drop_fairness()
        if found:
            self.names.unwatched = found.unwatched
            self._adopt(found.values)

    def formula(self) -> Formula:
        """The formula that is paid, with each variable staying in its domain."""
        formula = run(self.truth(self.root, self.context))
        self.names.check(self.source)
        in_domain = (
            self.values.variable(name, domain, False) for name, domain in self.domains.items()
        )
        typed = [self.formulas.any_of(cases.values()) for cases in in_domain]
        return self.formulas.and_(formula, *(self.formulas.always(f) for f in typed if f != TOP))

    def reachable_values(self) -> Reached:
        """The values of the variables that have no domain, where the formula bounds them."""
        initial, always, steps = list[Part](), list[Part](), list[Part]()
        for syntax, context, is_always in self.conjuncts:
            if is_always and is_rule(syntax, "action"):
                steps.append((syntax, replace(context, in_action=True)))
            else:
                (always if is_always else initial).append((syntax, context))
        return reachable_values(self, initial, always, steps) if steps else Reached({}, set())

    # Which formula is paid

    def unused_steps(self) -> list[Unit]:
        """The definitions that say how the system runs, if the paid formula leaves them out."""
        unused = {name: unit for name, unit in self.definitions.items() if name not in self.used}
        unused.pop(self.paid.name, None)
        customary = [unused[name] for name in ("Init", "Next") if name in unused]
        if self._has_action(self.paid):
            return []
        if self.paid.name in ("", "Spec"):  # Its author chose it, and may have meant to omit one.
            return customary if len(customary) == 2 else []
        return customary or [u for u in unused.values() if any(_changing(u.syntax))][:1]

    def _has_action(self, root: Unit) -> bool:
        needed = self._needed(lambda unit: unit is root)
        return any(token.type == "CLOSE_SQUARE_SUB" for unit in needed for token in unit.tokens)

    def _needed(self, is_root: Callable[[Unit], bool]) -> Iterator[Unit]:
        """The roots and the definitions that they use, from the last to the first."""
        used = set[str]()
        for unit in reversed(self.units):
            if is_root(unit) or unit.name in used:
                used |= unit.mentions
                yield unit

    def _paid_unit(self) -> Unit:
        """The one bare formula, or else `Spec`, or else the one temporal definition."""
        formulas = [unit for unit in self.units if unit.kind == "formula"]
        if len(formulas) > 1:
            self._refuse_unreadable(*formulas)
            problem = "This starts a second formula. Join the two with /\\."
            raise self.error(problem, formulas[1].syntax)
        candidates = formulas or [unit for unit in self.units if unit.name == "Spec"]
        if candidates := candidates[:1] or self._temporal_definitions():
            if len(candidates) == 1:
                return candidates[0]
            listed = ", ".join(unit.name for unit in candidates[:8])
            likeliest = max(candidates[:8], key=self._has_action)
            problem = (
                f"Several definitions are temporal formulas: {listed}. Say which is paid: define "
                f"Spec, as in Spec == {likeliest.name}, or end with one formula."
            )
            raise self.error(problem, candidates[1].tokens[0])
        remedy = "or end with one. To compare, use ="
        if {"Init", "Next"} <= self.defined:
            remedy = "as in Spec == Init /\\ [][Next]_vars"
        problem = f"There is no formula to pay. Define Spec, {remedy}."
        if lack := next((unit.error for unit in self.units if unit.is_outside), None):
            raise replace(lack, message=f"{problem} Besides: {lack.message}")
        if self.imports:
            problem += f" The module {self.imports[0]} is not read, so copy what it defines."
        raise self.error(problem, self.units[-1].tokens[0])

    def _temporal_definitions(self) -> list[Unit]:
        """Those without parameters, and without those that a later one has as a conjunct."""
        temporal: set[str] = set()
        whole: dict[str, Unit] = {}
        for unit in filter(lambda unit: unit.name, self.units):
            if unit.error and not unit.is_outside:
                raise unit.error  # It may be the one that was meant.
            if unit.mentions & temporal or any(token.type in _TEMPORAL for token in unit.tokens):
                temporal.add(unit.name)
                if unit.tokens[1].type == "DEFINES":
                    for name in _named_conjuncts(unit.syntax):
                        whole.pop(name, None)
                    whole[unit.name] = unit
        return list(whole.values())

    def _refuse_unreadable(self, *roots: Unit) -> set[str]:
        """The names that the task uses; or their first error, and a named lack before others."""
        starts = set(map(id, roots))
        needed = list(self._needed(lambda unit: id(unit) in starts or _declares(unit)))
        if errors := {unit.is_outside: unit.error for unit in needed if unit.error}:
            raise errors[max(errors)]
        return {name for unit in needed for name in unit.mentions}

    def _drop_fairness(self) -> None:
        """A module's definitions were written for TLC. A formula after them was written for us."""
        fair = [c.syntax for c in self.conjuncts if getattr(c.syntax, "type", "") == "FAIRNESS"]
        if len(fair) < len(self.conjuncts):
            own = set() if self.paid.name else set(map(span, self.paid.tokens))
            self.dropped = set(map(span, fair)) - own

    # Declarations

    def _read(self, unit: Unit) -> None:
        if unit.error:
            return
        parts = getattr(unit.syntax, "children", [])
        self.names.variables.update(_changing(unit.syntax))
        if unit.kind == "definition":
            self._define(unit)
        elif unit.kind == "assumption":
            self._assume(parts[1])
        elif unit.kind == "constants":
            for constant in parts[1::2]:
                self._constant(name_of(constant.children[0]))
        elif unit.kind == "variables":
            for token, *domain in (tree.children for tree in parts[1::2]):
                self.names.declared.add(name_of(token))
                self.names.variables.add(name_of(token))
                if domain:
                    self._declare(name_of(token), domain[1], Context(self.scope))

    def _define(self, unit: Unit) -> None:
        macro, name = self.macro(unit.syntax, self.scope), unit.tokens[0]
        if unit.name in self.scope and unit.name not in self.promised:
            raise self.error(f"{name} is defined twice. Rename one.", name)
        if name == "Spec" and macro.parameters:
            raise self.error("Spec takes no parameters. Rename this, and define Spec.", name)
        self.promised.discard(unit.name)
        self.scope[unit.name] = macro
        if _TYPE_INVARIANT.fullmatch(name) and not macro.parameters:
            self._with_domains(macro.body, Context(dict(self.scope)), always=True)

    def _constant(self, name: str) -> None:
        """Its value is given, or defined anywhere in the text. Otherwise it is its own name."""
        if name in self.scope:
            return
        if name in self.source.constants:
            self.scope[name] = self._given(self.source.constants[name])
        elif name in self.defined:
            if syntax := self.definitions[name].syntax:
                self.scope[name] = self.macro(syntax, self.scope)
                self.promised.add(name)
        else:
            self.scope[name] = {name: TOP}
            self.names.constants.add(name)

    def _given(self, value: Constant) -> Value:
        """A text may spell a Boolean, a set or an interval, as it would in a TLC model."""
        if value in ("TRUE", "FALSE"):
            return self.values.boolean(TOP if value == "TRUE" else BOTTOM)
        if ends := re.fullmatch(r"(-?[0-9]{1,9}) *\.\. *(-?[0-9]{1,9})", str(value)):
            return sets.interval(self.values, {int(ends[1]): TOP}, {int(ends[2]): TOP})
        if braces := re.fullmatch(r"\{([^{}<>\[\]]*)\}", str(value)):
            members = [
                text or as_constant(bare.strip()) for text, bare in _MEMBER.findall(braces[1])
            ]
            self.names.list_members(members)
            return Finite(tuple(dict.fromkeys(members)))
        return {value: TOP}

    def _assume(self, claim: Any) -> None:
        """An assumption changes no meaning, so a part that cannot be evaluated is passed over."""
        try:
            parts = list(self._conjuncts(claim, Context(self.scope), always=False))
        except PlacedError:
            return
        for syntax, context, always in parts:
            try:
                holds = None if always else run(self.truth(syntax, context))
            except UndecidedError:
                holds = None
            except PlacedError:
                continue
            if holds == BOTTOM:
                raise self.error("This assumption is false. Give constants that meet it.", syntax)
            if holds != TOP:
                problem = "ASSUME is about constants. For variables, add this to Spec with /\\ []."
                raise self.error(problem, syntax)

    # Domains

    def _conjuncts(self, syntax: Any, context: Context, *, always: bool) -> Iterator[_Conjunct]:
        """What must hold for a formula to hold: on its first label, or `always`."""
        todo = [_Conjunct(syntax, context, always)]
        while todo:
            syntax, context, always = todo.pop()
            syntax, context = self.unfolded(syntax, context)
            parts = getattr(syntax, "children", [])
            if is_rule(syntax, "conjunction"):
                todo += [_Conjunct(part, context, always) for part in parts[::-2]]
            elif is_rule(syntax, "temporal") and parts[0].type == "ALWAYS":
                operand, inner = self.unfolded(parts[1], context)
                if is_step(parts[0], operand) or not is_rule(operand, "action"):
                    todo.append(_Conjunct(operand, inner, True))
            elif is_rule(syntax, "quantified") and parts[0].type == "FORALL":
                with suppress(UndecidedError):
                    instances = run(self.instances(context, parts[1:-2:2], parts))
                    certain = [inner for inner, when in instances if when == TOP]
                    todo += [_Conjunct(parts[-1], inner, always) for inner in reversed(certain)]
            else:
                yield _Conjunct(syntax, context, always)

    def _with_domains(self, syntax: Any, context: Context, *, always: bool) -> list[_Conjunct]:
        """The conjuncts. Each `x \\in S` that always holds, for a finite `S`, declares `x`."""
        conjuncts = []
        for conjunct in self._conjuncts(syntax, context, always=always):
            conjuncts.append(conjunct)
            parts = conjunct.syntax.children if is_rule(conjunct.syntax, "membership") else None
            if conjunct.always and parts and parts[1].type == "IN":
                with suppress(UndecidedError):
                    self._declare_if_new(parts[0], parts[2], conjunct.context)
        return conjuncts

    def _declare_if_new(self, element: Any, domain: Any, context: Context) -> None:
        is_named = name_of(element) or is_rule(element, "indexed")
        variable = run(self.value(element, context)) if is_named else None
        if isinstance(variable, Unknown) and not variable.quoted:
            is_entries = is_rule(domain, "functions")
            if is_entries or not isinstance(run(self.members(domain, context)), Unbounded):
                self._declare(variable.name, domain, context)

    def _declare(self, name: str, domain: Any, context: Context) -> None:
        entries = [name]
        if is_rule(domain, "functions"):
            self.indices[name] = run(self.finite(domain.children[1], context))
            self.names.list_members(self.indices[name].members)
            entries = [f"{name}[{index}]" for index in self.indices[name].members]
            domain = domain.children[3]
        self._give_domain(name, entries, run(self.finite(domain, context)).members, domain)

    def _adopt(self, found: Mapping[str, list[Constant]]) -> None:
        for name, values in found.items():
            is_boolean = all(isinstance(value, bool) for value in values)
            members = (False, True) if is_boolean else sets.in_order(values)
            self._give_domain(name, [name], members, self.root)
        # An action may name a value that is never reached. In the task itself, that is a typo.
        others = (unit for unit in self.units if unit is not self.paid)
        self.names.list_members(name_of(t) for unit in others for t in unit.tokens if is_quoted(t))

    def _give_domain(
        self, name: str, entries: list[str], members: Sequence[Constant], place: Any
    ) -> None:
        texts = [member for member in members if isinstance(member, str)]
        if not members:
            raise self.error(f"This leaves {name} no value. List at least one.", place)
        if 0 < len(texts) < len(members):
            remedy = self.names.without_value(texts[0]) or " A label gives one kind: keep to it."
            raise self.error(f"The domain of {name} mixes numbers and text.{remedy}", place)
        self.names.list_members(texts)
        self.domains |= dict.fromkeys(entries, Finite(tuple(members)))
        self.names.variables.update([name, *entries])


def _declares(unit: Unit) -> bool:
    """Whether a unit counts even if the task does not mention it."""
    return unit.kind in ("variables", "constants") or bool(_TYPE_INVARIANT.fullmatch(unit.name))


def _named_conjuncts(definition: Any) -> Iterator[str]:
    todo = definition.children[-1:] if definition else []
    for syntax in todo:
        todo += syntax.children if is_rule(syntax, "conjunction", "group") else []
        yield name_of(syntax)


def _changing(unit: Any) -> Iterator[str]:
    """The names that are primed somewhere in a unit, and so are variables."""
    trees = list(unit.iter_subtrees()) if isinstance(unit, Tree) else []
    heads = (part for tree in trees if tree.data == "definition" for part in tree.children[:-1])
    own = {"", *map(name_of, heads)}
    for tree in trees:
        if tree.data == "primed" and name_of(tree.children[0]) not in own:
            yield name_of(tree.children[0])
