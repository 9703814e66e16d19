import ast
import random
import re
import warnings

import pytest
from support.cases import read_cases
from support.machines import random_machine, random_traces

import rewardspec as rs

pytestmark = pytest.mark.filterwarnings("error::rewardspec.errors.RewardWarning")


def interpret(text, trace):
    """The rewards under the authors' rules: one edge a source and target, the first true wins."""
    text = re.sub(r"ConstantRewardFunction", "", text)
    state, *lines = [ast.literal_eval(line) for line in text.strip().split("\n")]
    ending = lines.pop(0) if isinstance(lines[0], list) else None
    edges = {}
    for source, target, guard, reward in lines:
        merged = "end" if target in (ending or ()) else target
        edges.setdefault(source, {})[merged] = (guard, reward)
    if ending is None:
        ending = [q for q, row in edges.items() if [guard for guard, _ in row.values()] == ["True"]]

    def holds(guard, label):
        return any(
            all(
                (literal.lstrip("!") in {*label, "True"}) != (literal[0] == "!") for literal in cube
            )
            for cube in (cube.split("&") for cube in guard.split("|"))
        )

    rewards = []
    for label in trace:
        row = {} if state in ending else edges.get(state, {})
        matches = ((to, reward) for to, (guard, reward) in row.items() if holds(guard, label))
        state, reward = next(matches, ("end", 0))
        rewards.append(reward)
    return rewards


@pytest.mark.parametrize("case", read_cases("typed_machines"), ids=lambda case: case["name"])
def test_files_as_people_save_them(load_text, case):
    with warnings.catch_warnings(action="ignore"):
        assert load_text(case["file"], ".txt").run(case["trace"]) == case["rewards"]


def test_the_authors_files(reference_data):
    paths = sorted(reference_data.glob("rm_*/*/*.txt"))
    assert len(paths) == 48
    for path in paths:
        with warnings.catch_warnings(action="ignore"):
            machine = rs.load(path)
        names = machine.propositions
        single = [[set(sorted(label)[-1:]) for label in t] for t in random_traces(names, 40, 30)]
        for trace in random_traces(names) + single:
            assert machine.run(trace) == interpret(path.read_text(), trace)


@pytest.mark.parametrize("dialect", [2019, 2022])
@pytest.mark.parametrize("seed", range(15))
def test_what_we_write_pays_the_same_here_and_under_the_authors_rules(saved, seed, dialect):
    machine = random_machine(seed) + rs.compile("X X true", value=0.5, ends=seed % 2 == 0)
    path = saved(machine, ".txt", dialect=dialect)
    loaded = rs.load(path)
    for trace in random_traces("abc", 10):
        assert loaded.run(trace) == interpret(path.read_text(), trace) == machine.run(trace)


def test_the_first_matching_edge_wins_with_a_warning(load_text):
    with pytest.warns(rs.RewardWarning, match=r"lines 3 and 4.*\{a, b\}"):
        machine = load_text("0\n[1]\n(0,1,'a',1)\n(0,1,'b',2)", ".txt")
    assert [machine.run([label]) for label in (["a"], ["b"], ["a", "b"])] == [[1], [2], [1]]


def test_an_unmatched_label_ends_the_task_unpaid(load_text):
    machine = load_text("0\n[1]\n(0,0,'!g&!n',0)\n(0,1,'g&!n',1)", ".txt")
    state, reward = machine.step(0, {"n"})
    assert (machine.is_terminal(state), reward) == (True, 0)


def test_a_lone_true_edge_is_followed_with_a_warning_in_the_2019_dialect(load_text):
    with pytest.warns(rs.RewardWarning, match="line 2.*2019"):
        assert load_text("0\n(0,0,'True',2)", ".txt").run([[], []]) == [2, 2]


EVENTS = "0\n(0, 1, 'lever', 0)\n(1, 0, 'slip', 0)\n(1, 2, 'gate', 1) # done\n"


@pytest.mark.parametrize("ending", ["", "(2, 2, 'True', 0)"])
def test_events_wait_if_asked_and_warn_if_not(load_text, ending):
    trace = [[], ["gate"], ["lever"], [], ["slip"], ["gate"], ["lever"], ["gate"], ["gate"]]
    waiting = load_text(EVENTS + ending, ".txt", wait=True)
    assert waiting.run(trace) == [0, 0, 0, 0, 0, 0, 0, 1, 0]
    assert waiting.exclusive == (("gate", "lever", "slip"),)
    assert waiting.terminal is not None
    with pytest.warns(rs.RewardWarning, match="line 2.*idle step.*wait=True"):
        assert not any(load_text(EVENTS + ending, ".txt").run(trace))


def test_only_text_files_wait(load_text):
    with pytest.raises(rs.SpecError, match=r"wait applies to \.txt"):
        load_text("F a", ".ltlf", wait=True)


def test_the_multi_agent_authors_files(reference_data):
    paths = [p for p in reference_data.glob("real/machines/*") if "stochastic" not in p.name]
    assert paths
    for path in paths:
        initial, *edges = map(ast.literal_eval, path.read_text().strip().split("\n"))
        moves = {(source, event): (target, reward) for source, target, event, reward in edges}
        machine, rng, total = rs.load(path, wait=True), random.Random(0), 0
        for _ in range(10):
            state, q = initial, machine.initial
            for event in rng.choices([*machine.propositions, "other"], k=200):
                state, expected = moves.get((state, event), (state, 0))
                q, reward = machine.step(q, [event])
                assert reward == expected
                total += reward
        assert total


def test_the_authors_own_files_get_no_advice_to_wait(reference_data):
    with warnings.catch_warnings(record=True, action="always") as caught:
        for path in reference_data.glob("rm_*/*/*.txt"):
            rs.load(path)
    assert not [warning for warning in caught if "wait" in str(warning.message)]


@pytest.mark.parametrize(
    ("guard", "paid"),
    [
        ("", [1, 1, 1, 1]),
        ("1", [1, 1, 1, 1]),
        ("&h", [0, 1, 1, 1]),
        ("h&0", [0, 0, 1, 0]),
        ("h & !1", [0, 1, 1, 0]),
        ("(0|1)&h", [0, 0, 1, 1]),
        ("at(0)|!h", [1, 0, 0, 0]),
    ],
)
def test_an_empty_guard_is_true_and_digits_are_names(load_text, saved, guard, paid):
    machine = load_text(f"0\n[]\n(0,0,'{guard}',1)\n(0,0,'else',0)", ".txt")
    trace, path = [[], ["h"], ["h", "0"], ["h", "1"]], saved(machine, ".txt")
    assert machine.run(trace) == rs.load(path).run(trace) == paid
    assert interpret(path.read_text(), trace) == paid


PACED = """0
[]
(0,0,'!a',Pace(0.5)) # (slow)
(0,1,'a',Noisy({'#)': (-1.0, 2)}, key="#)"))
(1,1,'True',Pace(0.5))
"""
MAKERS = {
    "Pace": lambda rate: lambda e: rate * e.obs,
    "Noisy": lambda table, key: lambda e: table[key][0],
}


@pytest.mark.parametrize("extension", [".json", ".txt", ".hoa"])
def test_functions_with_arguments_are_made_and_survive_saving(load_text, saved, extension):
    machine = load_text(PACED, ".txt", functions=MAKERS)
    assert machine.run([[], ["a"], []], [rs.Experience(6, 0, 0, {})] * 3) == [3, -1, 3]
    assert len(machine.rewards) == 2
    assert rs.load(saved(machine, extension), functions=MAKERS) == machine


def test_a_whole_call_may_be_bound(load_text):
    machine = load_text(PACED, ".txt", functions=MAKERS | {"Pace(0.5)": lambda e: 7})
    assert machine.run([[]], [rs.Experience(6, 0, 0, {})]) == [7]


@pytest.mark.parametrize("make", [lambda e: e.obs, lambda e: 1.0, lambda: abs])
def test_a_function_that_makes_no_function_is_refused(load_text, make):
    with pytest.raises(rs.SpecError, match=r"line 3.*take the arguments of Pace\(0.5\)"):
        load_text(PACED, ".txt", functions=MAKERS | {"Pace": make})


@pytest.mark.parametrize("formula", ["F g & G !n", "!n U g", "F n & G !g"])
@pytest.mark.parametrize("value", [1, -1])
def test_the_paid_edge_leads_to_a_listed_terminal_state(saved, formula, value):
    text = saved(rs.compile(formula, pay="once", value=value), ".txt").read_text()
    _, ending, *edges = map(
        ast.literal_eval, text.replace("ConstantRewardFunction", "").splitlines()
    )
    assert [target in ending for _, target, _, reward in edges if reward] == [True]


def test_letters_that_are_temporal_operators_are_names(load_text):
    assert load_text("0\n[1]\n(0,1,'F&!G',1)", ".txt").propositions == ("F", "G")


def test_reward_kinds_are_bound_to_the_callers_functions(load_text):
    text = "0\n[]\n(0,0,'!a',RewardControl())\n(0,0,'a',RewardForward())"
    functions = {"RewardControl": lambda e: e.info["ctrl"], "RewardForward": lambda e: 5}
    machine = load_text(text, ".txt", functions=functions)
    assert machine.run([[], ["a"]], [rs.Experience(0, 0, 0, {"ctrl": -1})] * 2) == [-1, 5]


@pytest.mark.parametrize(
    ("edge", "message"),
    [
        ("(0,1,'a',ConstantRewardFunction(1)", "closing bracket"),
        ("(0,1,a,1)", "guard in straight quotes"),
        ("(0,1,'a&',1)", "column 8"),
        ("(0,7,'a',1)", "No edge leaves state 7"),
        ("(0,1,'a',1e999)", "finite"),
        ("(0,1,'a',RewardControl())", "functions="),
        ("(0,1,'a',Pace(0.5))", r"'Pace\(0.5\)'.*functions=\{'Pace': make"),
        ("(0,1,'a',Pace(0.5)", "closing bracket"),
        ("(0,1,'a',Pace(open('x')))", "plain values"),
        pytest.param(f"(0,1,'a',Pace({'[' * 5000}{']' * 5000}))", "plain values", id="deep"),
        pytest.param(f"(0,1,'a',Pace({'-' * 50_000}1))", "plain values", id="long"),
        ("(0,1,'a',__import__('os'))", "closing bracket"),
    ],
)
def test_a_damaged_file_names_its_line(load_text, edge, message):
    with pytest.raises(rs.SpecError, match=f"task.txt, line 4.*{message}"):
        load_text(f"0\n[1]\n(0,0,'!a',0)\n{edge}\n", ".txt")


def test_what_the_format_cannot_hold_is_refused(saved):
    with pytest.raises(rs.SpecError, match="one function"):
        saved(rs.compile("a", value=abs) + rs.compile("a"), ".txt")
    with pytest.raises(rs.LimitError, match=r"\.json"):
        saved(rs.compile(" & ".join(f"(a{n} | b{n})" for n in range(20))), ".txt")


def test_a_class_without_arguments_is_constructed(tmp_path):
    class Pace:
        def __init__(self, rate=2):
            self.rate = rate

        def __call__(self, experience):
            return self.rate

    (path := tmp_path / "pace.txt").write_text("0\n[]\n(0,0,'a',Pace(0.5))\n(0,0,'!a',Pace())\n")
    machine, step = rs.load(path, functions={"Pace": Pace}), rs.Experience(None, None, None, {})
    rs.save(machine, saved := tmp_path / "pace.json")
    for each in (machine, rs.load(saved, functions={"Pace": Pace})):
        assert [each.step(0, label, step)[1] for label in ({"a"}, set())] == [0.5, 2]
