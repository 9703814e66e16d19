"""The public interface is a promise. A change to interface.txt may add, and never take away."""

import ast
import importlib
import inspect
import subprocess
import sys
from pathlib import Path

import typer

import rewardspec as rs
from rewardspec import sb3
from rewardspec.cli import COMMANDS

MEMBERS = {
    rs.RewardMachine: "step fire run is_terminal describe edges __add__",
    rs.LazyMachine: "whole",
    rs.Agent: "act value add_task save",
}


def signature(function):
    full = inspect.signature(function)
    bare = [parameter.replace(annotation=parameter.empty) for parameter in full.parameters.values()]
    return inspect.Signature(bare)


def interface():
    for module in (rs, rs.samplers, rs.worlds, sb3):
        for name in sorted(module.__all__):
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            if value in MEMBERS:
                yield from (
                    f"{path}.{m}{signature(getattr(value, m))}" for m in MEMBERS[value].split()
                )
            elif inspect.isclass(value) and issubclass(value, Exception):
                yield f"{path}: {', '.join(base.__name__ for base in value.__bases__)}"
            else:
                yield f"{path}{signature(value)}"
    for name in COMMANDS:
        app = typer.Typer(add_completion=False)
        app.command()(importlib.import_module(f"rewardspec.cli.{name}").command)
        for parameter in typer.main.get_command(app).params:
            yield f"rewardspec {name} {' '.join(parameter.opts)}"


def test_the_interface_is_the_pinned_one():
    pinned = Path(__file__).with_name("interface.txt").read_text(encoding="utf-8")
    assert list(interface()) == pinned.splitlines()


def test_type_checkers_see_the_same_names():
    stub = ast.parse(Path(rs.__file__).with_suffix(".pyi").read_text(encoding="utf-8"))
    names = [a.asname for node in stub.body if isinstance(node, ast.ImportFrom) for a in node.names]
    assert sorted(names) == sorted([*rs.__all__, "samplers", "worlds"])


def test_compiling_checking_and_wrapping_load_nothing_heavy():
    program = """
import sys, gymnasium, rewardspec as rs
task = rs.compile("F(coffee & F office)", pay="once", exclusive=True)
rs.wrap(gymnasium.make("rewardspec/Office-v0"), task, shaping=rs.Shaping(0.9))
print(sorted({"numba", "jax", "torch", "matplotlib"} & set(sys.modules)))
"""
    output = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert output.stdout == "[]\n", output.stderr
