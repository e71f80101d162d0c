"""An ensemble's reasons, against a plain reading of the manual for one row at a time."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
from random_models import deciding_model, random_rows

import tree2code
from tree2code.ir.deciding import decide_rows


@pytest.fixture(scope="module")
def loans():
    rng = np.random.default_rng(0)
    rows = 3000
    frame = pd.DataFrame(
        {
            "income": rng.lognormal(10, 0.5, rows).round(),
            "age": rng.integers(20, 80, rows),
            "late": rng.poisson(0.4, rows),
            "arrears": rng.poisson(0.4, rows),
            "bureau": rng.choice([-9, -8, *range(500, 800, 10)], rows).astype(float),
            "job": pd.Categorical(rng.choice(["Office", "Sales", "Other"], rows)),
        }
    )
    log_odds = (
        -2 - 1.2 * (np.log(frame.income) - 10) + ((frame.age - 50) / 25) ** 2 + 0.6 * (frame.late + frame.arrears)
    )
    log_odds += (650 - frame.bureau.clip(lower=500)) / 150 + 0.8 * (frame.job == "Other") - 0.5
    for column in ("income", "arrears"):
        is_blank = rng.random(rows) < 0.06
        frame[column] = frame[column].mask(is_blank)
        log_odds += is_blank
    return frame.assign(bad=(rng.random(rows) < 1 / (1 + np.exp(-log_odds))) * 1)


POLICY = {
    "decision": {"cutoff": 0.4},
    "inputs": {
        "income": {"label": "Income", "reason": "Income is too low"},
        "age": {"reason": "Too young", "reason_for": "low"},
        "late": {"reason": "Too many late payments", "group": "history"},
        "arrears": {
            "reason": "Too many arrears",
            "group": "history",
            "when_missing": "reason",
            "missing_reason": "No file",
        },
        "bureau": {
            "reason": "Score is too low",
            "special": {-9: "no record", -8: "frozen"},
            "special_reasons": {-9: "There is no record"},
        },
        "job": {"reason": "Type of job"},
    },
}


@pytest.fixture(scope="module")
def fitted(loans):
    return lightgbm.LGBMClassifier(n_estimators=25, num_leaves=8, verbose=-1).fit(loans.drop(columns="bad"), loans.bad)


def wording(name, row, loans):
    """Return the rank of an input's wording among those of its group, and its text. A referral has the highest."""
    value = row[name]
    if pd.isna(value):
        return (2, "No file") if name == "arrears" else (3, "Income is missing")
    if name == "bureau" and value < 0:
        return (2, "There is no record") if value == -9 else (3, "bureau: frozen")
    if name == "job":
        if value == "Pilot":
            return 3, "job is a new value"
        is_safest = value == loans.groupby("job", observed=True).bad.mean().idxmin()
        return (0, "job is in a group of higher risk") if is_safest else (1, "Type of job")
    median = loans[name][loans[name] >= 0].quantile(0.5, interpolation="lower")
    is_true = value > median if name in ("late", "arrears") else value < median
    label = POLICY["inputs"][name].get("label", name)
    return (1, POLICY["inputs"][name]["reason"]) if is_true else (0, f"{label} is in a range of higher risk")


def test_reasons_are_the_largest_contributions_in_words_that_are_true_of_the_row(loans, fitted):
    model = tree2code.convert(fitted, loans, target="bad", policy=POLICY)
    rows = loans[:700].astype({"job": object})
    rows.loc[::9, "job"] = "Pilot"
    got = tree2code.predict(
        model, rows, outputs=["probability", "decision", *(f"reason_{n}" for n in "1234"), "contributions"]
    )
    seen = set()
    for (_, row), (_, result) in zip(rows.iterrows(), got.iterrows(), strict=True):
        if result.probability <= 0.4:
            assert result.decision == "APPROVE" and pd.isna(result.reason_1)
            continue
        amounts = {name: result[f"contribution_{name}"] for name in POLICY["inputs"]}
        factors = [["income"], ["age"], ["late", "arrears"], ["bureau"], ["job"]]
        totals = [sum(amounts[name] for name in factor) for factor in factors]
        leading = [factors[k] for k in np.argsort(totals)[::-1][:4] if totals[k] > 0]
        reasons = []
        for factor in leading:
            raising = sorted((name for name in factor if amounts[name] > 0), key=amounts.get, reverse=True)
            reasons.append(max((wording(name, row, loans) for name in raising), key=lambda ranked: ranked[0]))
        referrals = [text for rank, text in reasons if rank == 3]
        expected = ["REFER", referrals[0]] if referrals else ["DECLINE", *(text for _, text in reasons)]
        assert result["decision":"reason_4"].dropna().tolist() == expected
        seen.update(expected)
    assert seen >= {"Income is missing", "bureau: frozen", "No file", "There is no record", "Too young"}
    assert seen >= {"age is in a range of higher risk", "Too many arrears", "Too many late payments", "Type of job"}


@pytest.mark.slow
def test_against_the_marginal_group_its_own_contributions_average_zero(loans, fitted):
    policy = {**POLICY, "decision": {"cutoff": 0.4, "reference": "marginal"}}
    model = tree2code.convert(fitted, loans, target="bad", policy=policy)
    risks = model.predict_proba(loans)[:, 1]
    marginal = loans[(risks <= 0.4) & (risks >= np.quantile(risks[risks <= 0.4], 0.9, method="higher"))]
    means = pd.DataFrame(model.contributions(marginal)).mean()
    assert means.pop("contribution_base") == pytest.approx(model.predict_raw(marginal).mean(), abs=0.01)
    assert means.abs().max() < 0.01


@pytest.mark.parametrize("seed", [0, 6])  # a higher score is riskier in the one, and safer in the other
def test_ties_go_to_the_earlier_input_and_a_row_with_no_factor_is_referred(seed):
    model = deciding_model(seed)
    row = np.array([[0.5, 0.5, 1, 0.5, 19000, 0, 30, 1, 1, 0.5, 1]])
    raw = np.array([[model.risk_sign * 50.0]])

    def outcome(raising):
        outcomes, [position] = decide_rows(model, row, raw, model.risk_sign * np.array([raising], float))
        return outcomes[position]

    assert outcome([0, 1, 1, 1, 1, 0, 1, 2, 0, 0, 0]).codes == ("C7", "C1", "C2", "C3")
    assert outcome([0, 1e-9, -1, 0, 0, 0, 0, 0, 0, 0, 0]) == (
        "REFER",
        ("No input stands out as a reason to decline",),
        (),
        None,
    )


def test_no_rows_give_no_decisions():
    model = deciding_model(1)
    assert all(len(column) == 0 for column in model.decide(random_rows(0, model, 5)[:0]).values())
