import random

import pytest
from support.small_machines import depths, possible_labels, random_machine, step

import rewardspec as rs
from rewardspec.analysis.traces import load_trace, read_trace, spell_trace


@pytest.fixture
def bridge():
    text = "F(wood & F factory) & F(iron & F factory)"
    goal = rs.compile(text, name="bridge", pay="once", ends=True, exclusive=True)
    return goal + rs.compile("night", "pltl", name="night", value=-0.1)


def test_each_step(bridge):
    steps = rs.explain(bridge, "{wood}{night}{iron}{factory}", rs.Shaping(0.5))
    assert steps.progress == [{"wood"}, {"iron"}]
    assert [s.paid for s in steps] == [{}, {"night": -0.1}, {}, {"bridge": 1}]
    assert [s.progress for s in steps] == [[{"iron"}], [{"iron"}], [{"factory"}], []]
    # The potentials are -1/4, -1/2, -1/2, -1 and 0.
    assert [s.shaping for s in steps] == pytest.approx([0, 0.25, 0, 1])
    assert [s.terminal for s in steps] == [False, False, False, True]
    assert "bridge +1" in str(steps).splitlines()[-1]
    assert "shaping" not in str(rs.explain(bridge, [{"wood"}]))


def test_what_is_left_and_how_it_ended():
    task = rs.compile("F(key & F door) & G !hole", pay="once")
    won, lost = rs.explain(task, "{key}{door}{}"), rs.explain(task, "{key}{hole}")
    assert (won.description, won[0].description) == (task.describe(0), "door; avoid hole")
    assert [step.outcome for step in (*won, *lost)] == ["", "success", "success", "", "failure"]
    assert str(lost).endswith("failure")
    assert rs.explain(rs.compile("!F goal", value=-1), "{goal}")[0].outcome == ""


def test_a_goal_that_was_lost_earlier_spoils_the_ending():
    task = rs.compile("!hole U a", pay="once") + rs.compile("F b", pay="once")
    assert rs.explain(task, "{a}{b}")[1].outcome == "success"
    assert rs.explain(task, "{hole}{b}")[1].outcome == "failure"


def test_the_last_step_pays_end_rewards_and_is_shaped_as_a_termination():
    task, shaping = rs.compile("F a & G !b", pay="end"), rs.Shaping(0.5)
    steps = rs.explain(task, "{a}{}", shaping)
    assert [(step.reward, step.outcome) for step in steps] == [(0, ""), (1, "success")]
    # Over a whole episode, the discounted shaping terms come to minus the first potential.
    first = shaping.machine_potentials(task)[0]
    assert steps[0].shaping + 0.5 * steps[1].shaping == pytest.approx(-first)
    assert rs.explain(task, "{}")[0].outcome == "failure"


def test_progress_does_not_ask_for_everything_at_once():
    assert rs.explain(rs.compile("F(key & F door)"), []).progress == [{"key"}]
    assert rs.explain(rs.compile("F(a | b & c)"), []).progress == [{"a"}, {"b", "c"}]


def test_following_the_hints_wins_whenever_that_is_possible():
    rng, wins = random.Random(0), 0
    for _ in range(200):
        machine = random_machine(rng, values=(1, 2, -1), ends=0)
        labels = possible_labels(machine)
        prizes = {reward.name for reward in machine.rewards if reward.value > 0}
        winnable = any(prizes & step(machine, q, x)[2] for q in depths(machine) for x in labels)
        hints, trace = rs.explain(machine, []).progress, []
        assert bool(hints) == winnable
        while hints:
            assert all(hint in labels for hint in hints)
            trace.append(rng.choice(hints))
            steps = rs.explain(machine, trace)
            assert [s.reward for s in steps] == machine.run(trace)
            if prizes & steps[-1].paid.keys():
                wins += 1
                break
            hints = steps[-1].progress
            assert hints
            assert len(trace) <= machine.num_states
    assert wins > 50


def test_a_function_is_shown_by_name():
    def speed(experience):
        return 1.0

    steps = rs.explain(rs.compile("F a", value=speed), "{a}")
    assert steps[0].paid == {"reward": "speed"}
    assert "speed()" in str(steps)


def test_doubtful_labels_are_pointed_out(bridge):
    with pytest.warns(rs.RewardWarning, match="'wod'.*Did you mean 'wood'"):
        rs.explain(bridge, "{wod}")
    with pytest.warns(rs.RewardWarning, match="Step 2 .* cannot occur"):
        rs.explain(bridge, "{}{wood, iron}")
    with pytest.raises(rs.SpecError, match=r"Step 2 .* value of 'x'"):
        rs.explain(rs.compile("F(x > 1)"), "{x=0}{}")


def test_names_cannot_steer_the_terminal():
    assert "\x1b" not in str(rs.explain(rs.compile("F a", name="\x1b[2J"), "{a}"))


@pytest.mark.parametrize(
    ("text", "trace"),
    [
        ("{a}{}{b,c}", [{"a"}, set(), {"b", "c"}]),
        (" {a}, { } ;\n{b c} # the end\n", [{"a"}, set(), {"b", "c"}]),
        ("{at(kitchen, 2), café, 'pick-up', F}", [{"at(kitchen,2)", "café", "pick-up", "F"}]),
        ("{x=0.5}{a, x = -3, room=hall}", [{"x": 0.5}, {"a": True, "x": -3, "room": "hall"}]),
        ('{room="front hall", !a}', [{"room": "front hall", "a": False}]),
        ("{x>0.5}", [{"x > 0.5"}]),
        ('{"x = 1", !"x = hall"}', [{"x = 1": True, "x = hall": False}]),
        ("", []),
    ],
)
def test_text_is_read_and_written(text, trace):
    assert read_trace(text) == trace
    assert read_trace(spell_trace(trace)) == trace


def test_json():
    assert read_trace('[["a"], {"x": 1}]') == [["a"], {"x": 1}]
    assert read_trace('{"equal": false, "trace": [["a"]]}') == [["a"]]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("{a}b", "column 4: Each step goes in braces"),
        ("{a}\n{b", "line 2, column 1: This step is never closed"),
        ("{a{b}", "never closed"),
        ("{a}}", "column 4"),
        ("{x=1, x=2}", "two values"),
        ("{x=0,5}", "A name belongs here"),
        ("{x=0,1}", "A name belongs here"),
        ("{!}", "A name belongs here"),
        ("[{a}]", "in JSON is one list"),
        ('{"a": true}', "in JSON is one list"),
        ('[{"x": NaN}]', "non-finite"),
        ("[" * 100_000, "too many brackets"),
    ],
    ids=lambda value: value[:12],
)
def test_faults_in_a_trace(text, problem):
    with pytest.raises(rs.SpecError, match=problem):
        read_trace(text)


@pytest.mark.parametrize("text", ["{a}\r\n\r\n{}  \r\n", '[["a"],\r\n[]]\r\n'])
def test_a_file_as_windows_saves_it(text, tmp_path):
    path = tmp_path / "trace.txt"
    path.write_bytes(text.encode("utf-8-sig"))
    assert list(map(set, load_trace(str(path)))) == [{"a"}, set()]


def test_an_empty_file_is_refused(tmp_path):
    (tmp_path / "trace.txt").write_text("\n")
    with pytest.raises(rs.SpecError, match="no steps"):
        load_trace(str(tmp_path / "trace.txt"))


def test_any_text_gives_a_trace_or_our_error():
    rng, machine, read = random.Random(0), rs.compile("F(a & x > 1)"), 0
    pieces = ["{", "}", "{", "}", "{a}", "x=", "2", "1e999", "!", ",", '"', "[", "]", ":", "null"]
    for _ in range(1500):
        text = "".join(rng.choices(pieces, k=rng.randint(1, 6)))
        try:
            machine.run(read_trace(text))
            read += 1
        except rs.Error:
            pass
    assert read > 10
