"""`rewardspec diff`: prove two specifications equal, or show a trace that tells them apart."""

from typing import Annotated

import typer

from rewardspec.analysis.diff import diff, differing_step
from rewardspec.analysis.traces import amounts, spell_payments, spell_trace, trace_to_json
from rewardspec.cli.common import Json, say, say_json
from rewardspec.cli.specs import Language, Pay, Spec, read_specs, with_limit_flags

SecondLanguage = Annotated[
    str | None, typer.Option(help="The language of the second formula, if it is another.")
]
Exclusive = Annotated[
    bool, typer.Option("--exclusive", help="Assume that at most one proposition holds on a step.")
]


@with_limit_flags
def command(
    first: Spec,
    second: Spec,
    language: Language = None,
    second_language: SecondLanguage = None,
    pay: Pay = None,
    exclusive: Exclusive = False,
    json: Json = False,
) -> None:
    """Compare what two specifications pay. Exits 1 if they differ."""
    machines = read_specs([first, second], [language, second_language or language], pay)
    trace = diff(*machines, exclusive=exclusive)
    step, *paid = differing_step(machines[0], machines[1], trace or [])
    one, other = map(amounts, paid)
    if json:
        difference = {"trace": trace and trace_to_json(trace), "first": one, "second": other}
        say_json({"equal": trace is None, **difference, "step": step})
    elif trace:
        where = "the last step" if step == len(trace) else f"step {step}"
        say(f"They differ on {where} of {spell_trace(trace)}")
        say(f"  the first pays:  {spell_payments(one) or 'nothing'}")
        say(f"  the second pays: {spell_payments(other) or 'nothing'}")
    else:
        say(f"They pay the same on every trace{' of exclusive labels' if exclusive else ''}.")
    raise typer.Exit(1 if trace else 0)
