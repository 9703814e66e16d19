"""The finite-domain subset of TLA+, read on finite traces. Each label is one state."""

import re
from collections.abc import Iterator
from typing import Any

from lark import Tree

from rewardspec.automata import Automaton
from rewardspec.languages.logic.composition import automaton_of
from rewardspec.languages.logic.formulas import TOP, Formula, Formulas
from rewardspec.languages.syntax.parsing import is_rule, run
from rewardspec.languages.syntax.scanner import as_constant
from rewardspec.languages.syntax.source import Source
from rewardspec.languages.tla.evaluator import Context, Evaluator, Macro
from rewardspec.languages.tla.syntax import name_of, parse_module
from rewardspec.languages.tla.values import Finite, Unknown

# Not any name that starts so: `TypeA == kind \in {1, 2}` is an ordinary predicate.
_TYPE_INVARIANT = re.compile("Type_?(?:OK|Inv|Invariant|Correct|Correctness|s)", re.IGNORECASE)


def translate(source: Source) -> Automaton[bool]:
    return automaton_of(*as_ltlf(source))


def as_ltlf(source: Source) -> tuple[Formulas, Formula]:
    module = _Module(source)
    return module.formulas, module.specification()


class _Module(Evaluator):
    """Reads a text's declarations and definitions, and picks the formula that is paid."""

    def __init__(self, source: Source) -> None:
        self.units = parse_module(source)
        definitions = (unit for unit in self.units if is_rule(unit, "definition"))
        super().__init__(source, {name_of(unit.children[0]) for unit in definitions})

    def specification(self) -> Formula:
        """The one bare formula or else `Spec`, with each variable staying in its domain."""
        names: dict[str, Any] = {
            kind: Finite(tuple(map(as_constant, members)))
            for kind, members in self.source.objects.items()
        }
        for finite in names.values():
            self.names.list_members(finite.members)
        formulas = []
        for unit in self.units:
            self.values.spend(len(names) // 8)
            self.names.variables.update(_changing(unit))
            if is_rule(unit, "definition"):
                self._define(names, *unit.children)
            elif is_rule(unit, "constants"):
                for name in map(name_of, unit.children[1::2]):
                    if name not in names and name not in self.defined:
                        names[name] = {name: TOP}
                        self.names.constants.add(name)
            elif is_rule(unit, "variables"):
                for token, *domain in (tree.children for tree in unit.children[1::2]):
                    self.names.declared.add(name_of(token))
                    self.names.variables.add(name_of(token))
                    if domain:
                        self._declare(name_of(token), domain[1], Context(names))
            else:
                formulas.append(unit)

        if len(formulas) > 1:
            raise self.error("This starts a second formula. Join the two with /\\.", formulas[1])
        if not formulas and not isinstance(names.get("Spec"), Macro):
            problem = "There is no formula to pay. Define Spec, or end with one. To compare, use =."
            raise self.error(problem, self.units[-1])
        body = formulas[0] if formulas else names["Spec"].body
        context = Context(names if formulas else names["Spec"].names)
        self._find_domains(body, context, always=False)
        formula = run(self.truth(body, context))
        self.names.check(self.source)
        in_domain = (
            self.values.variable(name, domain, False) for name, domain in self.domains.items()
        )
        typed = [self.formulas.any_of(cases.values()) for cases in in_domain]
        return self.formulas.and_(formula, *(self.formulas.always(f) for f in typed if f != TOP))

    def _define(self, names: dict[str, Any], name: Any, *rest: Any) -> None:
        *parameters, _, body = rest
        self.require_fresh(name)
        if name_of(name) in names:
            raise self.error(f"{name} is defined twice. Rename one.", name)
        if name == "Spec" and parameters:
            raise self.error("Spec takes no parameters. Rename this, and define Spec.", name)
        names[name_of(name)] = Macro(body, dict(names), tuple(map(name_of, parameters[1::2])))
        if _TYPE_INVARIANT.fullmatch(name) and not parameters:
            self._find_domains(body, Context(dict(names)), always=True)

    def _find_domains(self, syntax: Any, context: Context, *, always: bool) -> None:
        """Take each conjunct `x \\in S` that always holds as the declaration of `x`."""
        todo = [(syntax, context, always)]
        while todo:
            syntax, context, always = todo.pop()
            self.values.spend(1)
            macro, parts = context.names.get(name_of(syntax)), getattr(syntax, "children", [])
            if isinstance(macro, Macro) and not macro.parameters:
                todo.append((macro.body, Context(macro.names), always))
            elif is_rule(syntax, "conjunction", "group"):
                todo += [(child, context, always) for child in reversed(parts)]
            elif is_rule(syntax, "temporal") and parts[0].type == "ALWAYS":
                todo.append((parts[1], context, True))
            elif is_rule(syntax, "quantified") and parts[0].type == "FORALL":
                inner = run(self.instances(context, *parts))
                todo += reversed([(parts[-1], instance, always) for instance in inner])
            elif always and is_rule(syntax, "membership") and parts[1].type == "IN":
                is_named = name_of(parts[0]) or is_rule(parts[0], "indexed")
                variable = run(self.value(parts[0], context)) if is_named else None
                if isinstance(variable, Unknown) and not variable.quoted:
                    self._declare(variable.name, parts[2], context)

    def _declare(self, name: str, domain: Any, context: Context) -> None:
        entries = [name]
        if is_rule(domain, "functions"):
            self.indices[name] = run(self.finite(domain.children[1], context))
            self.names.list_members(self.indices[name].members)
            entries = [f"{name}[{index}]" for index in self.indices[name].members]
            domain = domain.children[3]
        finite = run(self.finite(domain, context))
        texts = [member for member in finite.members if isinstance(member, str)]
        if not finite.members:
            raise self.error(f"This leaves {name} no value. List at least one.", domain)
        if 0 < len(texts) < len(finite.members):
            remedy = self.names.without_value(texts[0]) or " A label gives one kind: keep to it."
            raise self.error(f"This domain mixes numbers and text.{remedy}", domain)
        self.names.list_members(texts)
        self.domains |= dict.fromkeys(entries, finite)
        self.names.variables.update([name, *entries])


def _changing(unit: Any) -> Iterator[str]:
    """The names that are primed somewhere in a unit, and so are variables."""
    own = set(map(name_of, unit.children[1:-1])) if is_rule(unit, "definition") else set()
    for tree in unit.iter_subtrees() if isinstance(unit, Tree) else ():
        if tree.data == "primed" and name_of(tree.children[0]) not in {"", *own}:
            yield name_of(tree.children[0])
