"""What a sheet states of a policy is read back, and any slip in it is found by running the file."""

import math
import re
from functools import cache

import pytest
from random_models import deciding_model, random_model, random_rows

import tree2code
from tree2code.analysis.sample import EncodedTable
from tree2code.backends import Options, generate
from tree2code.derivation import derive
from tree2code.policy.files import validate_policy
from tree2code.verification import verify_files
from tree2code.verification.runners.sheet import runners
from tree2code.verification.trial import run_trial

FILES = ["rules.txt", "rules.html", "rules.md", "rules.csv"]
slow = pytest.mark.slow


@cache
def model_and_files(kind):
    seed, shape, trees = {"platt": (1, "logistic", 3), "isotonic": (2, "logistic", 3), "tree": (1, "shares", 1)}[kind]
    model = deciding_model(seed, shape, trees)
    return model, generate(model, ["rules"], Options())


def run_edited(kind, folder, name, text):
    model, files = model_and_files(kind)
    for file_name, content in (files | {name: text}).items():
        (folder / file_name).write_bytes(content.encode())
    return run_trial(model, {name: runners(model, folder, Options())[name]}).outcomes[0]


@pytest.mark.parametrize("trees", [1, 6])
@pytest.mark.parametrize("shape", ["logistic", pytest.param("shares", marks=slow)])
@pytest.mark.parametrize("seed", [1, *(pytest.param(seed, marks=slow) for seed in range(2, 6))])
def test_every_format_agrees(seed, shape, trees):
    report = tree2code.verify(deciding_model(seed, shape, trees), to="rules", all_rules=seed % 2 == 0)
    assert report.ok, str(report)
    assert [outcome.label for outcome in report.outcomes] == FILES


@pytest.mark.parametrize(("splits", "cutoff"), [(0, 0.1), (3, 0), (3, 1)])
def test_trees_without_splits_and_cut_offs_at_the_ends_agree(splits, cutoff):
    model = random_model(0, "logistic", trees=2, splits=splits)
    policy = validate_policy({"decision": {"cutoff": cutoff}, "score": {"base": 600, "odds": 50, "pdo": 20}})
    report = tree2code.verify(derive(model, EncodedTable(random_rows(0, model)), policy, policy.decision), to="rules")
    assert report.ok, str(report)


def next_float(found):
    return repr(math.nextafter(float(found[0]), math.inf))


def nudged(found):
    return repr(float(found[0]) * (1 + 1e-9))


def plus_one(found):
    return str(int(found[0]) + 1)


NUMBER = r"-?\d+\.\d+"
OVERRIDE_EDITS = {
    "override's code": (r'(?<="In arrears" \(code )"P"', '"Q"'),
    "override's code dropped": (r'(?<="In arrears") \(code "P"\)', ""),
    "override's condition": (r"(?<=If arrears is more than )8", "7"),
    "override's decision": (r'then decide "APPROVE"', 'then decide "REFER"'),
    "overrides' numbers": (r"(?s)P2\n(.*?)\nP3\n(.*?)\n(?=\n)", r"P2\n\2\n\nP3\n\1"),
}
# An edge is on two lines, and an edit of one is a gap. So these move both, which only a score on the edge shows.
EDGE = rf"(?<=t most )({NUMBER})( \(probability [^\n]*: {{}}[^\n]*\n    More than )\1"


def moved_edge(found):
    edge = repr(math.nextafter(float(found[1]), math.inf))
    return edge + found[2] + edge


EDITS = {
    "platt": {
        "slope": (rf"(?<=exp\(){NUMBER}", nudged),
        "shift": (rf"(?<=\(raw score [-+] ){NUMBER}", nudged),
        "cut-off of the class": (rf"(?<=raw score is more than ){NUMBER}", next_float),
        "referral edge": (EDGE.format('"(?:APPROVE|REFER|DECLINE)"'), moved_edge),
        "grade's edge": (EDGE.format('"[A-D]\'?"'), moved_edge),
        "grade": (r': "B\'"', ': "B"'),
        "band's reason": ('close to the cut-off(?="\n)', "near the cut-off"),
        "points' start": (rf"(?<=points is ){NUMBER}", nudged),
        "points' step": (rf"(?<=raw score / ){NUMBER}", nudged),
        "number of reasons": ("up to 4 factors", "up to 3 factors"),
        "direction of reasons": (r"(raise|lower)(?= the raw)", lambda found: {"raise": "lower"}.get(found[0], "raise")),
        "least contribution": ("0.000000001", "0.000000002"),
        "no reason": ("No input stands out", "Nothing stands out"),
        "word of a referral": ('"REFER" if one of', '"DECLINE" if one of'),
        "wording": ('Special: "There is no credit file"', 'Special: "There is no file"'),
        "wording's code": (r'(?<=is stated" \(code )"C0"', '"C1"'),
        "wording's kind": ('Referral: "Ask for', 'Special: "Ask for'),
        "wording's values": (r"(?<=\) if income is at most )-?[\d.]+", next_float),
        "other values": (r"    .* for every other value of region\n", ""),
        "group parted": (r'(?s)(F(\d+)  the group "history"\n.*?)    \w+: "months[^\n]*\n', r"\1"),
        **OVERRIDE_EDITS,
    },
    "isotonic": {
        "calibration's edge": (rf"(?<=At most ){NUMBER}(?=: 0\.\d+\n    At most {NUMBER}: 0\.\d+\n)", next_float),
        "calibration's value": (rf"(?<=: )0\.\d+(?=\n    At most {NUMBER}: 0\.\d+\n)", nudged),
        "points' edge": (rf"(?<=At most ){NUMBER}(?=: \d{{3}}\n)", next_float),
        "points": (r"(?<=: )\d{3}(?=\n)", plus_one),
    },
    "tree": {
        "score": (r"(?<=Score: )\d+", plus_one),
        "score dropped": (r"    Score: .*\n", ""),
        "grade": (r'(?<=Grade: )"A"', '"C"'),
        "reason's code": (r'(?<=code "C)\d(?=\d?", )', "x"),
        **OVERRIDE_EDITS,
    },
}
QUICK = ("referral edge", "wording's values", "score", "calibration's edge")


@pytest.mark.parametrize(
    ("kind", "edit"),
    [pytest.param(kind, edit, marks=() if edit in QUICK else slow) for kind in EDITS for edit in EDITS[kind]],
)
def test_one_slip_in_a_statement_is_a_mismatch(kind, edit, tmp_path):
    text = model_and_files(kind)[1]["rules.txt"]
    form, change = EDITS[kind][edit]
    places = list(re.finditer(form, text))
    assert places
    for found in places[:3] if "edge" in edit else places[:1]:
        slip = change(found) if callable(change) else found.expand(change)
        outcome = run_edited(kind, tmp_path, "rules.txt", text[: found.start()] + slip + text[found.end() :])
        assert outcome.mismatches, (outcome.failure, found[0])


@pytest.mark.parametrize(
    ("form", "slip", "message"),
    [
        (r"\(probability 50%\)", "(probability 51%)", "gives a probability that step 4 does not"),
        (r"(?<=probability )45%", "44.9%", "gives a probability that step 4 does not"),
        (r"(?<=    More than )(-?)", r"\g<1>1", "does not start where the band before it ends"),
        (r"Divide by 1\.", "Divide by 2.", "adds up the trees otherwise"),
        (r"Take the 3 trees", "Take the 4 trees", "adds up the trees otherwise"),
        (r"9\. The score in points.*\n", "", "does not give the decisions, points and grades"),
        (r"    Rounding: a fraction is dropped\n", "", "reads a value of 'region' otherwise"),
        (r"the same texts as for income", "the same texts as for nothing", "names no earlier input"),
    ],
)
def test_a_statement_that_no_output_shows_is_checked_too(form, slip, message, tmp_path):
    text, n_edits = re.subn(form, slip, model_and_files("platt")[1]["rules.txt"], count=1)
    assert n_edits
    assert message in run_edited("platt", tmp_path, "rules.txt", text).failure


@pytest.mark.parametrize("name", FILES[1:])
def test_each_format_is_read_for_itself(name, tmp_path):
    text = model_and_files("platt")[1][name]
    assert run_edited("platt", tmp_path, name, text.replace("There is no credit file", "No file")).mismatches


def test_the_report_claims_the_trees_only_if_a_file_lists_them():
    model = random_model(0, "logistic", trees=3)
    without = tree2code.verify(model, to="rules")
    assert without.ok
    assert all("without the trees" in outcome.engine for outcome in without.outcomes)
    assert "No split was checked" in str(without)
    assert "both ways" not in str(without)
    listed = tree2code.verify(model, to="rules", all_rules=True)
    assert ["without the trees" in outcome.engine for outcome in listed.outcomes] == [False, True, True, True]
    assert "both ways" in str(listed)


def test_rules_that_were_asked_for_must_be_there(tmp_path):
    model = random_model(0, "logistic", trees=3)
    (tmp_path / "rules.txt").write_bytes(tree2code.emit(model, "rules").encode())
    outcome = verify_files(model, tmp_path, ["rules"], Options(all_rules=True)).outcomes[0]
    assert "other inputs, classes or trees" in outcome.failure


@pytest.mark.parametrize("name", FILES[:3])
@pytest.mark.parametrize(
    ("kind", "form", "slip", "finding"),
    [
        ("tree", r"(?<=The cut-off is a probability of )\d", "9", "another cut-off"),
        ("tree", "Above that", "At that or above", "another cut-off"),
        ("tree", r"(?<=band runs from a probability of )\d", "9", "another referral band"),
        ("tree", r"(?s)(?<=If missing)(.*?)C\d", r"\1X", "other wordings or codes"),
        (
            "tree",
            r'(?s)(?<=If not)(.*?%[ |]+(?:<span>&#34;|"))APPROVE',
            r"\1REFER",
            "another output or decision in the tree",
        ),
        ("tree", r"(?s)(?<=If not)(.*?)\d(?=\d\.\d%)", r"\1", "another output or decision in the tree"),
        ("tree", r"\+(?=\d+\.\d points)", "+1", "other points"),
        pytest.param("platt", r"(?<=The cut-off is a probability of )\d", "9", "another cut-off", marks=slow),
    ],
)
def test_the_stated_cut_off_band_and_reasons_are_read_back(name, kind, form, slip, finding, tmp_path):
    model, files = model_and_files(kind)
    text, n_edits = re.subn(form, slip, files[name], count=1)
    assert n_edits
    (tmp_path / name).write_bytes(text.encode())
    [message] = runners(model, tmp_path, Options())[name]().findings
    assert message.startswith(name) and finding in message
