"""`init` points out the columns that look protected, and nobody is declined for one under its draft."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.tree import DecisionTreeClassifier

import tree2code
from tree2code.ir import Feature
from tree2code.reports.drafts.protected_columns import find_protected
from tree2code.tables import Source, read_dataset

AGES = np.arange(19.0, 80)
PROTECTED_NAMES = {
    "sex": "SEX, CODE_GENDER, personal_status_and_sex, applicantSex, is_female, Geschlecht",
    "race": "race, applicant_race_1, derived-ethnicity, is_hispanic",
    "religion": "Religion",
    "national origin": "foreign_worker, native-country, Nationality, country_of_birth, citizenship",
    "marital status": "MARRIAGE, Marital, NAME_FAMILY_STATUS, maritalstatus, Married, personal_status",
    "date of birth": "DAYS_BIRTH, dob, DateOfBirth, birthdate",
    "age": "AGE, customerAge, age_in_years, Age Group, custage, account_holder_age, age_at_account_opening, age62",
    "public assistance": "receives_public_assistance, on_welfare, FoodStamps",
    "disability": "has_disability, is_disabled",
    "postcode": "ZIP Code, zip3, Postcode, postal_code, census_tract",
}
OTHER_NAMES = (
    "mortgage, usage, CLAGE, account_age, AgeOfOldestTrade, vehicle_age, customer_account_age, OWN_CAR_AGE, average, "
    "percentage, wage, agent, grace_period, trace_id, Essex, destination, international_calls, foreign_transactions, "
    "contract_type, account_disabled, addr_state, email, verification_status, Seniority, origination_date"
)


def holds(name, values):
    if isinstance(values[0], str):
        categories, values = np.unique(values, return_inverse=True)
        feature = Feature(name, "category", tuple(categories.tolist()))
    else:
        feature = Feature(name, whole=True)
    found = find_protected([feature], np.array(values, float)[:, None])
    return found[0].holds if found else None


@pytest.mark.parametrize(("what", "names"), PROTECTED_NAMES.items())
def test_names_are_known_as_people_spell_them(what, names):
    assert [name for name in names.split(", ") if what not in (holds(name, [0, 1]) or "")] == []


def test_other_names_are_left_alone_even_with_values_like_ages():
    assert [name for name in OTHER_NAMES.split(", ") if holds(name, AGES)] == []


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("x1", ["Male", "Female"], "sex"),
        ("type", ["M", "F", "X"], "sex"),
        ("status", ["Never-married", "Married-civ-spouse", "Divorced"], "marital status"),
        ("column_9", ["White", "Black", "Asian-Pac-Islander"], "race or ethnicity"),
        ("column_14", ["United-States", "Mexico", "Cuba"], "national origin"),
        ("column_1", AGES, "age"),
        ("bureau_age", AGES, "age"),
        ("bureau_age", AGES - 19, None),
        ("column_13", AGES - 18, None),
        ("merchant", ["United-States", "Mexico", "Cuba"], None),
        ("paint", ["White", "Black", "Red"], None),
        ("grade", ["A", "B", "F", "M"], None),
        ("property", ["Single family", "Single room", "Flat"], None),
    ],
)
def test_values_speak_where_the_name_does_not(name, values, expected):
    assert holds(name, values) == expected


@pytest.fixture(scope="module")
def book():
    random = np.random.default_rng(0)
    book = pd.DataFrame({"debt": random.integers(0, 60, 600), "age": random.integers(19, 80, 600)})
    book["q7"] = random.choice(["male", "female"], 600)
    book["bad"] = (random.random(600) < 0.05 + 0.6 * (book.debt > 45) + 0.6 * (book.age < 30)).astype(int)
    return book


def test_the_draft_bans_them_and_builds(run, book):
    book.to_csv("book.csv", index=False)
    printed = run("init", "book.csv", "--target", "bad", "--max-rules", 4, "-o", "p.toml").stderr
    assert "Likely protected: 'age' (age) and 'q7' (sex, by its values)." in printed
    assert "--protected age:62,q7" in Path("p.toml").read_text()
    model = tree2code.train(book, "bad", policy="p.toml", max_rules=4)
    assert model.policy.banned == ("age", "q7")
    assert [feature.name for feature in model.features] == list(model.policy.inputs) == ["debt"]
    assert set(model.decision(book)["reason_1"]) == {None, "Unfavourable debt"}


def test_the_commented_lines_work_once_they_are_uncommented(book, tmp_path):
    text = tree2code.init(book, "bad", max_rules=4).text
    age_table = re.findall(r"(?m)^#   ((?:\[inputs|\w+ = ).*)", text)
    text = re.sub(r"(?m)^# (owner|sample_window|exclusions|limitations|review_date) =", r"\1 =", text, count=5)
    (tmp_path / "p.toml").write_text("\n".join([text.replace('"age",  # age', ""), *age_table]))
    model = tree2code.train(book, "bad", policy=tmp_path / "p.toml", max_rules=4)
    policy = model.policy
    assert all([policy.owner, policy.sample_window, policy.exclusions, policy.limitations, policy.review_date])
    assert policy.inputs["age"].is_age
    assert "What the applicant is told" in model.decision(book)["reason_1"]


def test_a_table_of_nothing_else_is_refused(book):
    with pytest.raises(tree2code.Tree2CodeError, match="Every input may be protected"):
        tree2code.init(book.drop(columns="debt"), "bad")


@pytest.mark.parametrize("has_names", [True, False])
@pytest.mark.parametrize(
    "estimator", [DecisionTreeClassifier(max_leaf_nodes=4), GradientBoostingClassifier(n_estimators=8, max_depth=2)]
)
def test_a_fitted_model_refers_the_rows_that_it_would_decline_for_one(book, estimator, has_names, caplog):
    book = book.drop(columns="q7")
    inputs = book[["debt", "age"]] if has_names else book[["debt", "age"]].to_numpy()
    fitted = estimator.fit(inputs, book.bad)
    draft = tree2code.init(book, "bad", model=tree2code.convert(fitted))
    assert "so it fails `check`" in caplog.text
    model = tree2code.convert(fitted, data=book, target="bad", policy=draft)
    debt, age = model.input_positions
    assert list(model.policy.inputs) == [debt]
    failures = [finding.message for finding in model.evaluation.findings if finding.level == "failure"]
    assert f"The model uses {age}, which is banned." in failures

    decided = pd.DataFrame(model.decision(inputs))
    declined = decided[decided.decision == "DECLINE"]
    assert set(declined.reason_1) == {f"Unfavourable {debt}"}
    assert declined.reason_2.isna().all()
    young = decided[(book.age < 28) & (book.debt < 40)]
    assert set(zip(young.decision, young.reason_1, strict=True)) == {
        ("REFER", "A banned input would be a reason to decline")
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "header", "expected"),
    [
        ("credit/credit-data.csv", True, ["Age", "Marital"]),
        ("credit/german-credit.csv", True, ["personal_status_and_sex", "age_in_years", "foreign_worker"]),
        ("credit/hmeq.csv", True, []),
        ("credit/lending-club.csv", True, []),
        ("credit/taiwan-default.csv", True, ["SEX", "MARRIAGE", "AGE"]),
        ("credit/crx.data", False, []),
        ("general/adult.data", False, [f"column_{number}" for number in (1, 6, 8, 9, 10, 14)]),
    ],
)
def test_real_tables(shared_data, file, header, expected):
    target = {"credit/credit-data.csv": "Status", "credit/hmeq.csv": "BAD"}.get(file, "last")
    data = read_dataset(Source(str(shared_data / file), header=header), target)
    assert [entry.column for entry in find_protected(data.features, data.encoded)] == expected


@pytest.mark.slow
def test_the_generated_files_refer_those_rows_too(book, tmp_path):
    fitted = GradientBoostingClassifier(n_estimators=8, max_depth=2).fit(book[["debt", "age"]], book.bad)
    draft = tree2code.init(book, "bad", model=tree2code.convert(fitted))
    tree2code.compile(
        tree2code.convert(fitted, data=book, target="bad", policy=draft), tmp_path, to=["python", "rules"]
    )
    assert "A banned input would be a reason to decline" in (tmp_path / "model.py").read_text()
    assert tree2code.verify(tmp_path).ok
