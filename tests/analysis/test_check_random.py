"""Each finding's definition, worked out over every label of small random machines."""

import random
from dataclasses import replace
from itertools import pairwise, product

import pytest
from support.small_machines import (
    depths,
    follow,
    is_possible,
    judged_whole,
    possible_labels,
    random_machine,
    step,
)

import rewardspec as rs
from rewardspec import kernels
from rewardspec.analysis.check import gains
from rewardspec.product.step import Rules

PLAIN = ["a", "b", "c"]
HORIZON = 12


def machines(count, **settings):
    rng = random.Random(0)
    plain = [random_machine(rng, **settings) for _ in range(count)]
    return plain + [judged_whole(machine, rng) for machine in plain[:40]]


def found(machine, code):
    findings = [finding for finding in rs.check(machine) if finding.code == code]
    assert all(is_possible(machine, label) for f in findings for label in f.trace or [])
    return findings


def idle_payments(machine, state, last=False):
    for _ in range(2 * HORIZON):
        state, paid = machine.fire(state, set(), last=last)
        yield {reward.name for reward in paid}


def endless(machine):
    return set().union(*list(idle_payments(machine, 0))[HORIZON:])


def test_unsatisfiable():
    count = 0
    for machine in machines(300):
        labels = possible_labels(machine)
        moves = [machine.fire(q, x, last=True) for q in depths(machine) for x in labels]
        paid = {reward.name for _, rewards in moves for reward in rewards}
        never = [(reward.name,) for reward in machine.rewards if reward.name not in paid]
        assert [finding.rewards for finding in found(machine, "unsatisfiable")] == never
        count += len(never)
    assert count > 30


def test_paid_for_idling():
    count = 0
    for machine in machines(300, atoms=PLAIN):
        paid = list(idle_payments(machine, 0, last=True))
        earns_all = {r.name for r in machine.rewards if r.value > 0} <= set().union(*paid)
        expected = {
            (r.name,): [set()] * next(n for n, names in enumerate(paid, 1) if r.name in names)
            for r in machine.rewards
            if r.value > 0 and r.name in set().union(*paid) and (r.pay != "end" or earns_all)
        }
        assert {f.rewards: f.trace for f in found(machine, "paid-for-idling")} == expected
        count += len(expected)
    assert count > 30


def test_paid_forever():
    def cannot_stop(machine, state, name):
        return all(
            name in step(machine, q, label)[2]
            for q in depths(machine, state).keys() - {machine.terminal}
            for label in possible_labels(machine)
        )

    signs = []
    for machine in machines(600, atoms=PLAIN):
        expected = {}
        for state, depth in reversed(depths(machine).items()):
            for label in possible_labels(machine):
                target, paid = machine.fire(state, label)
                for r in paid:
                    lasts = all(r.name in names for names in idle_payments(machine, target))
                    if lasts and (r.value > 0 or cannot_stop(machine, target, r.name)):
                        expected[r] = depth + 2
        expected = {r: length for r, length in expected.items() if r.name not in endless(machine)}
        findings = found(machine, "paid-forever")
        assert {f.rewards: len(f.trace) for f in findings} == {
            (r.name,): length for r, length in expected.items()
        }
        signs += [r.value > 0 for r in expected]
    assert set(signs) == {False, True}


def shortest_lasso(machine, counted):
    lengths, labels = [], possible_labels(machine)
    for start, depth in depths(machine).items():
        best = {start: 0}
        for length in range(1, HORIZON):
            best, before = {}, best
            for state, gain in before.items():
                for label in labels:
                    target, paid = machine.fire(state, label)
                    total = gain + sum(round(10 * r.value) for r in paid if counted(r))
                    best[target] = max(total, best.get(target, total))
            if best.get(start, 0) > 0:
                lengths.append(depth + length)
                break
    return min(lengths, default=None)


@pytest.mark.parametrize("patience", [gains._PATIENCE, -1])
def test_reward_cycle(patience, monkeypatch):
    monkeypatch.setattr(gains, "_PATIENCE", patience)
    laps = set()
    for machine in machines(400, atoms=[*PLAIN, "x > 1"], ends=0.05):
        excused = endless(machine).union(*(f.rewards for f in found(machine, "paid-forever")))
        shortest = shortest_lasso(machine, lambda r, ok=excused: r.value < 0 or r.name not in ok)
        findings = found(machine, "reward-cycle")
        assert bool(findings) == bool(shortest)
        if findings and patience > 0:
            assert len(findings[0].trace) == shortest
        for finding in findings:
            start, _ = follow(machine, finding.trace[: -finding.loop])
            end, total = follow(machine, finding.trace[-finding.loop :], start)
            assert end == start
            assert total > 0
            laps.add(finding.loop)
    assert {1, 2, 3} <= laps


@pytest.mark.parametrize("patience", [gains._PATIENCE, -1])
def test_early_failure(patience, monkeypatch):
    monkeypatch.setattr(gains, "_PATIENCE", patience)
    rng, verdicts = random.Random(2), []
    for _ in range(80):
        goal = "a"
        for _ in range(rng.randint(1, 4)):
            goal = f"{rng.choice('ab')} & {rng.choice(['', 'X ', 'X '])}F({goal})"
        failure = rng.choice(["F c", "F(b & X c)", "X X F c"])
        machine = (
            rs.compile(f"F({goal})", name="goal", value=rng.randint(1, 2), pay="once", ends=True)
            + rs.compile(failure, value=rng.choice([0, -0.5, -1]), ends=True)
            + rs.compile(rng.choice(["true", "!b", "Y a"]), "pltl", value=rng.choice([-0.5, -2]))
        )
        machine = replace(machine, exclusive=rng.choice([(), (("a", "b", "c"),)]))
        best, finishes, failures = {0: 0}, [], []
        for length in range(1, HORIZON):
            best, before = {}, best
            for state, gain in before.items():
                for label in possible_labels(machine):
                    target, amount, names = step(machine, state, label)
                    if target == machine.terminal:
                        (finishes if "goal" in names else failures).append((gain + amount, length))
                    else:
                        best[target] = max(gain + amount, best.get(target, -999))
        better = [length for total, length in failures if finishes and total > max(finishes)[0]]
        findings = found(machine, "early-failure")
        assert len(findings) == bool(better)
        if findings:
            end, total = follow(machine, findings[0].trace)
            assert end == machine.terminal
            assert total > max(finishes)[0]
            assert patience < 0 or len(findings[0].trace) == min(better)
        verdicts.append(bool(findings))
    assert 10 < sum(verdicts) < 70


def episodes(machine, env_reward=0.0):
    """The steps of short episodes: their number, the names paid so far, and the best return."""
    rules, best = Rules(machine, env_reward=env_reward), {(0, frozenset()): 0}
    for length in range(1, 8):
        best, before = {}, best
        for ((state, names), gain), label, cut in product(
            before.items(), possible_labels(machine), [False, True]
        ):
            move = rules.step(state, label, None, truncated=cut)
            paid, total = names.union(move.amounts), gain + round(10 * move.reward)
            yield length, paid, total, move
            if not move.done:
                best[move.state, paid] = max(total, best.get((move.state, paid), total))


def test_early_failure_of_a_required_goal():
    rng, verdicts = random.Random(3), set()
    for _ in range(30):
        goal = rng.choice(["F a", "F(a & X F a)", "F(a & X X F !a)", "X X F(a & last)"])
        pay = rng.choice(["once", "end"])
        machine = (
            rs.compile(f"{goal} & G !c", name="goal", pay=pay, ends=pay == "once", required=True)
            + rs.compile(
                rng.choice(["F c", "F a", "true"]), value=rng.choice([0, -1, -3]), pay="end"
            )
            + rs.compile("true", value=rng.choice([-0.5, -2]))
        )
        to_beat = max(total for _, paid, total, _ in episodes(machine) if "goal" in paid)
        better = [
            length
            for length, paid, total, move in episodes(machine)
            if move.state == machine.terminal and "goal" not in paid and total > to_beat
        ]
        findings = found(machine, "early-failure")
        assert [len(finding.trace) for finding in findings] == better[:1]
        for finding in findings:
            assert f"worth {sum(machine.run(finding.trace)):g} in all" in finding.message
        verdicts.add((pay, bool(findings)))
    assert len(verdicts) == 4


def test_failure_goes_on():
    rng, verdicts = random.Random(4), set()
    goals = ["F a", "F a & G !b", "F[<=2] a", "!b U a", "F(a & X F b) & G !(a & b)"]
    others = [("true", "every"), ("F b", "once"), ("F b", "end"), ("F(b & X b)", "once")]
    for _ in range(80):
        pay, env_reward = rng.choice(["once", "once", "end"]), rng.choice([0, 0, 1])
        ends, required = pay == "once" and rng.random() < 0.7, rng.random() < 0.2
        text, other = rng.choice(others)
        machine = rs.compile(
            rng.choice(goals), name="goal", pay=pay, ends=ends, required=required
        ) + rs.compile(text, value=-1, pay=other, ends=other == "once" and rng.random() < 0.3)
        hopeful = {
            q
            for q in range(machine.num_states)
            for later, label in product(depths(machine, q), possible_labels(machine))
            if machine.rewards[0] in machine.fire(later, label, last=True)[1]
        }
        adrift = [
            length
            for length, paid, _, move in episodes(machine, env_reward)
            if not (move.done or "goal" in paid or move.state in hopeful)
            and (ends or not env_reward)
        ]
        findings = rs.check(machine, env_reward=env_reward)
        assert [len(f.trace) for f in findings if f.code == "failure-goes-on"] == adrift[:1]
        verdicts.add((pay, env_reward, bool(adrift)))
    assert len(verdicts) == 7


def matters(machine, name):
    labels = possible_labels(machine)
    flips = [(x, x | {name}) for x in labels if name not in x and x | {name} in labels]
    pairs = [(0, 0)]
    for p, q in pairs:
        for one, other in [*flips, *zip(labels, labels, strict=True)]:
            next_p, left = machine.fire(p, one, last=True)
            next_q, right = machine.fire(q, other, last=True)
            if left != right:
                return True
            if (next_p, next_q) not in pairs:
                pairs.append((next_p, next_q))
    return False


def test_unused_proposition():
    causes = set()
    for machine in machines(400, atoms=PLAIN, exclusive=0.7):
        if len(found(machine, "unsatisfiable")) < len(machine.rewards):
            messages = [finding.message for finding in found(machine, "unused-proposition")]
            unused = [name for name in machine.propositions if not matters(machine, name)]
            assert [message.split("'")[1] for message in messages] == unused
            causes |= {message.split(":")[1] for message in messages}
    assert len(causes) == 2


def test_numba_gives_the_same_findings(monkeypatch):
    sample = machines(150)

    def results(compiles):
        monkeypatch.setattr(kernels, "_compiled", {})
        monkeypatch.setattr(kernels, "_is_worth_compiling", lambda _: compiles)
        return [(rs.check(a), rs.diff(a, b)) for a, b in pairwise(sample)]

    assert results(compiles=False) == results(compiles=True)
