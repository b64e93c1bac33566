"""What holds of every verdict and every gate, over generated runs. No model played them."""

import os
import re

import numpy as np
import pytest

from bimode.harness.gate.compare import compare_runs
from bimode.harness.gate.settings import Rule
from bimode.harness.report.summary import summarise
from tests.harness.analysis.synthetic import run_of

each_run = pytest.mark.parametrize("seed", range(int(os.environ.get("BIMODE_TEST_RUNS", 40))))
STATED = re.compile(r"([\d.]+)% (fewer|more) [^()]*\(([-+][\d.]+) to ([-+][\d.]+)%\)")


def generate(random, arms, flawless=()):
    """Unequal tasks, repeats, ties and runaways; and but for the `flawless`, failures, errors and blanks."""

    def sometimes(*rates):
        return random.choice([0, 0, *rates])

    sizes = random.choice([3, 8, 20, 2000], random.integers(1, 6))
    seeds, repeats, noise = (
        random.choice([1, 3, 6, 12]),
        random.choice([1, 1, 2]),
        random.choice([0, 0.1, 0.3]),
    )
    is_seeded, records = random.random() < 0.8, []
    for arm in arms:
        factors = random.choice([0.5, 0.85, 1, 1, 1.2, 2]) * random.lognormal(0, sometimes(0.4), len(sizes))
        runaways = sometimes(0.05)
        failures, errors, blanks = (
            (0, 0, 0)
            if arm in flawless
            else (sometimes(0.04, 0.3), sometimes(0, 0.03, 0.3), sometimes(0, 0, 0.2))
        )
        for (task, number, repeat), _ in np.ndenumerate(np.empty((len(sizes), seeds, repeats))):
            effort = sizes[task] * factors[task] * random.lognormal(0, noise)
            row = {
                "task": f"t{task}",
                "arm": arm,
                "source": "live",
                "success": int(random.random() >= failures),
            }
            row |= (
                {"seed": number, "repeat": repeat + 1}
                if is_seeded
                else {"repeat": number * repeats + repeat + 1}
            )
            if random.random() < runaways:
                effort *= 30
            if not row["success"]:
                effort *= random.choice([0.05, 1, 3])
            row["rounds"] = max(1, round(effort))
            if random.random() < errors:
                row |= {"status": "error", "success": None}
            if random.random() < blanks:
                row[random.choice(["rounds", "success"])] = None
            records.append(row)
    return records


def arms_for(random):
    return ["a", "b", "c", "d"][: random.choice([2, 2, 3, 4])]


def recommended(summary):
    return (summary.choices or summary.verdicts)[0].recommended


def gate_on(records):
    run = run_of(records)
    return compare_runs(run, run, Rule(metric="rounds"), arms=("b", "a"))


def excludes_zero(low, high):
    return low is not None and (low > 0 or high < 0)


@each_run
def test_words_never_contradict_numbers(seed):
    random = np.random.default_rng(seed)
    records = generate(random, arms_for(random))
    summary, gate = summarise(run_of(records)), gate_on(records)
    for c in summary.comparisons:
        assert c.low is None or c.low <= c.change <= c.high
        if c.verdict in ("lower", "higher"):
            assert (c.change < 0) == (c.verdict == "lower")
            assert excludes_zero(c.low, c.high) or (
                c.typical_differs and excludes_zero(c.geometric_low, c.geometric_high)
            )
        elif c.verdict == "equivalent":
            assert -0.1 < c.low < c.high < 1 / 0.9 - 1
        elif c.primary:
            assert not excludes_zero(c.low, c.high)
    for verdict in summary.verdicts:
        played = [row for row in records if row["arm"] in (verdict.arm, verdict.baseline)]
        assert "solved every episode" not in verdict.headline or all(row["success"] for row in played)
        found = summary.comparisons_of(verdict.arm, None).get("rounds")
        assert "may be chance" not in verdict.headline or found.low <= 0 <= found.high
        assert "equivalent within 10%" not in verdict.headline or found.high < 0.1
        if "favours" in verdict.headline:
            assert verdict.recommended == (verdict.arm if found.change < 0 else verdict.baseline)
    for choice in summary.choices:
        assert all(rival.change < 0 for rival in choice.rivals if rival.standing == "behind")
    for text in (each.headline for each in (*summary.verdicts, *summary.choices)):
        for size, word, low, high in STATED.findall(text):
            assert float(low) <= (float(size) if word == "more" else -float(size)) <= float(high), text
    [verdict] = gate.verdicts
    assert ("is ruled out" in verdict.sentence) == (gate.outcome == "pass")
    assert gate.outcome != "pass" or verdict.geometric_high < gate.rule.margin


@each_run
@pytest.mark.parametrize("harm", [{"success": 0}, {"status": "error", "success": None}], ids=["fail", "err"])
def test_making_an_arms_episodes_fail_or_err_never_helps_it(seed, harm):
    """The episodes that it would most like to be rid of, its costliest, are among those that are tried."""
    random = np.random.default_rng(seed)
    records = generate(random, arms_for(random), flawless="a")
    ours = [row for row in records if row["arm"] == "a"]
    if random.random() < 0.5:
        random.shuffle(ours)
    else:
        ours.sort(key=lambda row: -row["rounds"])
    was_recommended, before = recommended(summarise(run_of(records))) == "a", gate_on(records)
    for row in ours[: random.choice([1, 1, 2, len(ours) // 2])]:
        row |= harm
    after = gate_on(records)
    assert was_recommended or recommended(summarise(run_of(records))) != "a"
    assert before.outcome == "pass" or after.outcome != "pass"
    assert before.outcome == "pass" or before.only_lacks_pairs or not after.only_lacks_pairs


@each_run
def test_giving_up_early_never_hides_that_an_arm_takes_more(seed):
    random = np.random.default_rng(seed)
    base = generate(random, "b", flawless="b")
    new = [row | {"arm": "a", "rounds": row["rounds"] * 1.3} for row in base]
    for at in random.choice(len(new), random.choice([1, 2, len(new)])):
        new[at] |= {"success": 0, "rounds": 1}
    gate = gate_on(base + new)
    assert recommended(summarise(run_of(base + new))) != "a"
    assert gate.outcome != "pass" and not gate.only_lacks_pairs


def conclusion(summary, names):
    if summary.choices:
        [choice] = summary.choices
        leaders = {choice.best, *(rival.arm for rival in choice.rivals if rival.standing != "behind")}
        sets = (leaders, choice.less_successful, choice.left_out, [choice.recommended])
        return [{names.get(arm) for arm in arms} for arms in sets]
    [verdict] = summary.verdicts
    ahead = {"lower": names[verdict.arm], "higher": names[verdict.baseline]}
    return names.get(verdict.recommended), {
        c.metric: ahead.get(c.verdict, c.verdict) for c in summary.comparisons
    }


@each_run
def test_renaming_or_reordering_arms_changes_no_conclusion(seed):
    random = np.random.default_rng(seed)
    arms = arms_for(random)
    records = generate(random, arms)
    new_names = dict(zip(arms, ["zed", "repl", "heredoc", "mine"], strict=False))
    renamed = [row | {"arm": new_names[row["arm"]]} for row in records]
    random.shuffle(renamed)
    before = conclusion(summarise(run_of(records)), {arm: arm for arm in arms})
    assert conclusion(summarise(run_of(renamed)), {new: old for old, new in new_names.items()}) == before
    run = run_of(renamed)
    assert (
        compare_runs(run, run, Rule(metric="rounds"), arms=("repl", "zed")).outcome
        == gate_on(records).outcome
    )


@each_run
def test_the_gate_is_never_green_with_the_total_above_the_margin(seed):
    """Most pairs are alike, so that the typical pair passes and only the total can object."""
    random = np.random.default_rng(seed)
    base = generate(random, "b", flawless="b" if seed % 3 else "")
    new = [row | {"arm": "a"} for row in base]
    for at in random.choice(len(new), random.choice([1, 2])):
        new[at]["rounds"] = (new[at]["rounds"] or 1) * random.choice([2, 5, 30])
    records = base + new
    gate, table = gate_on(records), run_of(records).table
    pairs = table[table["status"] != "error"].pivot(
        index=["task", "seed", "repeat"], columns="arm", values="rounds"
    )
    if gate.outcome == "pass" or gate.only_lacks_pairs:
        totals = pairs.dropna().groupby("task").mean().sum()
        assert totals["a"] <= (1.25 + 1e-9) * totals["b"]
