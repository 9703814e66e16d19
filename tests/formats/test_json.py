import json
import pickle

import pytest
from support.machines import random_machine

import rewardspec as rs
from rewardspec.formats.functions import MissingFunctionError
from rewardspec.formats.machine_json import from_json, to_json


@pytest.mark.parametrize("seed", range(25))
def test_a_machine_comes_back_the_same_and_saves_the_same_bytes(saved, seed):
    machine = random_machine(seed)
    first = saved(machine, ".json").read_bytes()
    loaded = from_json(json.loads(first))
    assert loaded == machine
    assert saved(loaded, ".json").read_bytes() == first


@pytest.mark.parametrize("name", ["bridge_v1.json", "bridge_v1.hoa"])
def test_a_file_of_version_1_still_opens(fixtures, name):
    machine = rs.load(fixtures / name)
    trace = [{"wood"}, {"night"}, {"iron"}, {"factory"}, {"night"}]
    assert machine.run(trace) == [0, -0.1, 0, 1, 0]
    assert [reward.name for reward in machine.rewards] == ["bridge", "out at night"]
    assert machine.exclusive == (("factory", "iron", "wood"),)


def test_size_follows_the_nodes_not_the_labels(saved):
    parity = "(" * 49 + "a" + "".join(f" <-> b{index})" for index in range(49))
    machine = rs.compile(f"F[<=20] {parity}")
    path = saved(machine, ".json")
    assert path.stat().st_size < 16 * machine.automaton.num_nodes
    assert rs.load(path) == machine


@pytest.mark.parametrize("extension", [".json", ".hoa", ".txt"])
def test_functions_are_bound_again_by_name(saved, extension):
    def speed(experience):
        return experience.obs

    path = saved(rs.compile("a", "pltl", value=speed), extension)
    with pytest.raises(rs.SpecError, match="'speed'"):
        rs.load(path)
    machine = rs.load(path, functions={"speed": lambda e: 2 * e.obs})
    assert machine.step(0, {"a"}, rs.Experience(4, 0, 0, {})) == (0, 8)


def test_a_machine_that_is_not_minimal_is_minimised():
    data = to_json(rs.compile("true"))
    data |= {"roots": [0, 1], "level": [-1, -1], "low": [1, 0], "high": [0, 0]}
    assert from_json(data).num_states == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 5}, "Upgrade"),
        ({"version": "1"}, "whole number"),
        ({"format": "other"}, "not a machine"),
        ({"roots": []}, "no states"),
        ({"roots": [9]}, "root"),
        ({"roots": [4.0]}, "list of int"),
        ({"roots": [2**40]}, "out of range"),
        ({"level": [-1, -1, 5, 0]}, "no known variable"),
        ({"level": [-1, -1, 0, 1]}, "out of order"),
        ({"low": [0, 0, 3, 0]}, "before its children"),
        ({"low": [1, 0, 0, 0]}, "no known state"),
        ({"high": [0, 2, 1, 2]}, "no known output"),
        ({"high": [0]}, "differ in length"),
        ({"outputs": [[], [1]]}, "no known reward"),
        ({"variables": ["a", "a"]}, "share a name"),
        ({"rewards": [{"name": "r", "value": float("inf")}]}, "finite"),
        ({"rewards": [{"name": "r", "value": 1, "vlaue": 2}]}, "vlaue"),
    ],
)
def test_damage_is_refused(load_text, change, message):
    data = to_json(rs.compile("a & b", "pltl"))
    data |= {"roots": [3], "level": [-1, -1, 1, 0], "low": [0, 0, 0, 0], "high": [0, 1, 1, 2]}
    assert from_json(data).run([{"a", "b"}, {"a"}]) == [1, 0]
    with pytest.raises(rs.SpecError, match=f"task.json.*{message}"):
        load_text(json.dumps(data | change), ".json")


def test_a_file_cut_short_names_its_line(fixtures, load_text):
    with pytest.raises(rs.SpecError, match="line 4"):
        load_text((fixtures / "bridge_v1.json").read_text()[:80], ".json")


def test_a_missing_function_is_reported_for_any_loader():
    stored = to_json(rs.compile("F a", value=abs))
    with pytest.raises(MissingFunctionError, match=r"rs\.load\(path.*Did you mean 'abz'") as error:
        from_json(stored, {"abz": abs})
    message = pickle.loads(pickle.dumps(error.value)).for_caller("rs.load_agent")
    assert message == str(error.value).replace("rs.load(", "rs.load_agent(")
