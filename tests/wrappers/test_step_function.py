import numpy as np
import pytest
from support.line_world import ERRAND, Line

import rewardspec as rs


@pytest.fixture(scope="module")
def task():
    return rs.compile("F(a & X F b) & G !c", pay="once") + rs.compile("b S c", "pltl", value=-0.5)


@pytest.fixture(scope="module")
def jax():
    return pytest.importorskip("jax")


def expected_rewards(task, traces):
    names = task.propositions
    return [task.run([dict(zip(names, row, strict=True)) for row in trace]) for trace in traces]


TRACES = np.random.default_rng(0).random((50, 8, 3)) < [0.5, 0.5, 0.1]


def test_a_batch_of_numpy_traces_pays_what_the_machine_does(task):
    step, state, rewards = rs.step_function(task), 0, []
    for label in TRACES.transpose(1, 0, 2):
        state, reward, _, paid = step(state, label)
        assert reward.tolist() == (paid @ [1, -0.5]).tolist()
        rewards.append(reward)
    assert np.transpose(rewards).tolist() == expected_rewards(task, TRACES)


def test_it_runs_under_jit_vmap_and_scan(task, jax):
    step = rs.step_function(task)

    def advance(state, row):
        result = step(state, {"a": row[0], "b": row[1], "c": row[2]})
        return result.state, result.reward

    run = jax.jit(jax.vmap(lambda trace: jax.lax.scan(advance, task.initial, trace)[1]))
    assert run(TRACES).tolist() == expected_rewards(task, TRACES)


@pytest.mark.parametrize("settings", [{}, {"env_reward": 0.5}, {"terminate": False}])
def test_it_agrees_with_the_wrapper(jax, settings):
    task = rs.compile(ERRAND, pay="once", ends=True, required=True, exclusive=True)
    settings = {**settings, "shaping": rs.Shaping(0.9)}
    env, step = rs.wrap(Line(), task, **settings), jax.jit(rs.step_function(task, **settings))
    env.reset(seed=0)
    for action in np.random.default_rng(0).integers(2, size=200):
        obs, reward, terminated, _, info = env.step(action)
        seen = info["rewardspec"]
        label = {name: name in seen["label"] for name in task.propositions}
        result = step(seen["state"], label, seen["env_reward"], seen["env_terminated"])
        assert (result.state, result.terminated) == (obs["machine"], terminated)
        assert float(result.reward) == pytest.approx(reward, abs=1e-6)
        if terminated:
            env.reset()


def test_comparisons_and_function_values_are_traced(jax):
    step = rs.step_function(rs.compile("x > 0.5", "pltl", value=lambda e: 2 * e.next_obs))
    pay = jax.jit(jax.vmap(lambda x: step(0, {"x": x}, experience=rs.Experience(0, 0, x, {}))[1]))
    assert pay(np.array([0.25, 0.75])).tolist() == [0, 1.5]


@pytest.mark.parametrize(
    ("state", "label", "message"),
    [
        (0, {"a": True, "b": True, "C": True}, "no value for 'c'.*'C'"),
        (0, {"a": 0.3, "b": True, "c": True}, "'a' needs Booleans"),
        (0, {"a", "b"}, "mapping from name to array"),
        (0, np.ones(2, dtype=bool), r"follows \['a', 'b', 'c'\]"),
        (-1, np.ones(3, dtype=bool), "states are 0 to"),
    ],
)
def test_mistakes_are_named(task, state, label, message):
    with pytest.raises(rs.SpecError, match=message):
        rs.step_function(task)(state, label)


def test_what_it_cannot_compute_is_refused(task):
    with pytest.raises(rs.SpecError, match="sees no observations"):
        rs.step_function(task, shaping=rs.Shaping(0.9, extra=lambda obs, q: 0))
    with pytest.raises(rs.SpecError, match="Pass experience="):
        rs.step_function(rs.compile("a", "pltl", value=lambda e: 1))(0, {"a": True})


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int8", "int32", "float16", "float32"])
def test_a_constant_is_not_squeezed_into_the_type_of_a_jax_array(dtype):
    jax = pytest.importorskip("jax")
    values = np.array([0, 1, 100, 127, 2**24 + 1 if dtype == "int32" else 2]).astype(dtype)
    for constant in [300, -1, 100, 99.5, 100.5, 0.5, 2**24 + 0.5, 2**40]:
        atoms = [f"x {relation} {constant}" for relation in ("<", "<=", ">", ">=", "=", "!=")]
        task = sum(rs.compile(atom) for atom in atoms)
        paid = rs.step_function(task)(0, {"x": jax.numpy.asarray(values)}).paid
        expected = [task.fire(0, {"x": value})[1] for value in values.tolist()]
        assert paid.tolist() == [[reward in own for reward in task.rewards] for own in expected]


@pytest.mark.parametrize("library", ["numpy", "jax.numpy"])
def test_values_that_mean_nothing_are_refused_where_they_are_known(library):
    xp = pytest.importorskip(library)
    step = rs.step_function(rs.compile("a & x < 3"))
    for state, a, x, message in [(0, 2, 0, "Booleans"), (0, 1, np.nan, "NaN"), (7, 1, 0, "states")]:
        with pytest.raises(rs.SpecError, match=message):
            step(xp.array([state]), {"a": xp.array([a]), "x": xp.array([x])})


@pytest.fixture(scope="module")
def stack():
    return [
        rs.compile("F(c & X F a) & G !b", pay="once", required=True) + rs.compile("c", "pltl"),
        rs.compile("F b", pay="end", value=2),
        rs.compile("F a", pay="once", ends=True, value=lambda e: e.next_obs + 1),
        rs.compile("true", value=-0.25),
    ]


@pytest.mark.filterwarnings("ignore:The potentials count")
@pytest.mark.parametrize("settings", [{}, {"env_reward": 0.5}, {"terminate": False}])
def test_a_list_of_machines_steps_as_each_does_alone(stack, settings):
    settings, random = {**settings, "shaping": rs.Shaping(0.9)}, np.random.default_rng(0)
    step, task = rs.step_function(stack, **settings), random.integers(len(stack), size=400)
    state = random.integers([stack[each].num_states for each in task])
    a, b, c, terminated, truncated = random.random((5, 400)) < 0.3
    label, paid = {"a": a, "b": b, "c": c}, random.random(400)
    rest = paid, terminated, rs.Experience(None, None, paid, {}), truncated
    got = step(state, label, *rest, task=task)
    for number, machine in enumerate(stack):
        rows = task == number
        expected = rs.step_function(machine, **settings)(state * rows, label, *rest)
        for part, own in zip(got[:3], expected[:3], strict=True):
            assert np.array_equal(part[rows], own[rows])
        assert np.array_equal(got.paid[rows, : len(machine.rewards)], expected.paid[rows])


def test_vmap_over_tasks(stack, jax):
    tasks = [stack[0], stack[3], rs.compile("!c U b", pay="once")]
    step = rs.step_function(tasks)

    def rewards(task, trace):
        return jax.lax.scan(lambda q, label: step(q, label, task=task)[:2], 0, trace)[1]

    run = jax.jit(jax.vmap(jax.vmap(rewards, (None, 0)), (0, None)))
    labels = [[dict(zip("abc", row, strict=True)) for row in trace] for trace in TRACES]
    assert run(np.arange(3), TRACES).tolist() == [list(map(task.run, labels)) for task in tasks]


def test_its_descriptions_are_those_that_the_wrapper_observes():
    tasks = [rs.compile(text, pay="once") for text in ("F door", "F(key & F door)")]
    step, env = rs.step_function(tasks, propositions=["key", "door"]), rs.wrap(Line(), tasks)
    observed = [env.reset(options={"task": tasks[1]})[0]["machine"], env.step(0)[0]["machine"]]
    assert np.array_equal(step.descriptions[1, [0, env.machine_state]], observed)


def test_a_list_needs_each_rows_task(stack):
    step, label = rs.step_function(stack[:2]), np.zeros(3, bool)
    for task in None, 2, 0.5:
        with pytest.raises(rs.SpecError, match="task=, the index"):
            step(0, label, task=task)
    with pytest.raises(rs.SpecError, match="states are"):
        step(stack[1].num_states, label, task=1)
    with pytest.raises(rs.SpecError, match="Draw them first"):
        rs.step_function(rs.samplers.chains(["a", "b"]))
