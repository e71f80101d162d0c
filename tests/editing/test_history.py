"""What the commands print, and the history that they leave in the model and on its sheet."""

import csv
import html
from pathlib import Path

import msgspec
import pytest
from books import book, cells, policy, train

import tree2code

pytestmark = pytest.mark.slow
WHY = 'The <b>committee</b> said "45"\nand no more'


@pytest.fixture
def model(run):
    book().to_csv("loans.csv", index=False)
    book(seed=1, shift=0.4).to_csv("later.csv", index=False)
    return train("loans.csv", policy=policy(), holdout=0.25, output="model.json")


def test_the_history_grows_and_is_on_every_form_of_the_sheet(run, model):
    run("edit", "model.json", "loans.csv", "--threshold", "0=45", "--prune", 1, "--why", WHY, "-o", "edited.json")
    run("refresh", "edited.json", "later.csv", "--why", "Yearly", "-o", "refreshed.json")
    run("compile", "refreshed.json", "--to", "rules,sql", "-o", "out")
    run("verify", "out")
    assert tree2code.load("refreshed.json").table_name == "loans"

    texts = {path.suffix: path.read_text() for path in Path("out").glob("rules.*")}
    assert "<b>committee" not in texts[".html"]
    texts[".html"] = html.unescape(texts[".html"])
    texts[".md"] = texts[".md"].replace("\\<", "<").replace("\\>", ">").replace("\\\\", "\\")
    header, *rows = csv.reader(texts[".csv"].splitlines())
    assert header[-1] == "History" and len(rows) == 3
    texts[".csv"] = rows[0][-1]
    for text in [*texts.values(), run("show", "refreshed.json").stdout]:
        assert r'Why: "The <b>committee</b> said \"45\"\nand no more".' in text
        assert "Pruned 2 rules to one, where debt is at most 45" in text
        assert "Revision 2 is a refresh" in text and '"Yearly"' in text


def test_the_history_outlasts_a_hand_edit(run, model):
    run("edit", "model.json", "loans.csv", "--threshold", "0=45.25", "-o", "edited.json")
    Path("edited.json").write_text(Path("edited.json").read_text().replace('"threshold":[45.25', '"threshold":[47'))
    run("import", "edited.json", "--data", "loans.csv", "-o", "again.json")
    provenance = tree2code.load("again.json").provenance
    assert len(provenance.history) == 1 and provenance.source.endswith("by hand") and provenance.recount is None


@pytest.mark.parametrize("command", [["edit", "loans.csv", "--threshold", "0=35"], ["refresh", "later.csv"]])
def test_the_report_counts_the_rows_that_change(run, model, command):
    name, data, *options = command
    report = msgspec.json.decode(run(name, "model.json", data, *options, "-o", "new.json", "--json").stdout)
    old, new = (tree2code.predict(path, data) for path in ("model.json", "new.json"))
    changed = old.decision != new.decision
    flips = new[changed].assign(old=old.decision).groupby(["rule_id", "old", "decision"]).size().to_dict()
    assert flips and flips == {(flip["rule"], flip["old"], flip["new"]): flip["rows"] for flip in report["flips"]}
    assert report["after"]["training"]["auc"] == tree2code.load("new.json").evaluation.training.auc
    assert {rule["old_value"] for rule in report["rules"]} == set(old.probability)
    printed = run(name, "model.json", data, *options, "-o", "new.json").stdout
    assert f"The decision changes for {changed.sum()} of 1,200 rows." in printed


def test_among_many_classes_a_rule_shows_the_share_of_its_own_class(run):
    old = cells({(0, 0): (100, 20), (1, 0): (100, 0)})
    train(old.assign(bad=old.bad + 2 * old.x), output="model.json")
    cells({(0, 0): (100, 70)}).to_csv("new.csv", index=False)
    printed = run("refresh", "model.json", "new.csv", "-o", "new.json").stdout
    assert "R1 100 80.0% 0 70.0% 1 flips" in " ".join(printed.split())


def test_a_new_finding_is_reported(run, model):
    printed = run("edit", "model.json", "loans.csv", "--split", "0=debt:1.5", "-o", "thin.json").stdout
    assert "New warning, thin rules: Fewer than 30 training rows" in printed
    printed = run("edit", "thin.json", "loans.csv", "--threshold", "0=0.1", "-o", "thinner.json").stdout
    assert "New failure, thin rules" in printed and "Cleared a warning: thin rules" not in printed
    printed = run("edit", "thin.json", "loans.csv", "--prune", 0, "-o", "new.json").stdout
    assert "Cleared a warning: thin rules" in printed


def test_show_numbers_every_node(run, model):
    printed = run("show", "model.json").stdout
    for node, rule in enumerate(model.rule_numbers.tolist()):
        assert f"[node {node}] -> R{rule}:" in printed if rule else f"[node {node}]\n" in printed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["edit", "--prune", 1], "Missing option '-o'"),
        (["edit", "--prune", 1, "-o", "loans.csv"], "is an input"),
        (["refresh", "-o", "model.json"], "is an input"),
        (["edit", "--prune", "R1", "-o", "new.json"], "--prune takes a node's number"),
        (["edit", "--threshold", "45", "-o", "new.json"], "Expected NODE=VALUE"),
        (["edit", "--threshold", "0=4", "--threshold", "0=5", "-o", "new.json"], "conflict at node 0"),
    ],
)
def test_bad_arguments(run, model, arguments, message):
    name, *options = arguments
    assert message in run(name, "model.json", "loans.csv", *options, status=2).stderr
    assert not Path("new.json").exists()


def test_large_figures_are_printed_in_full(run):
    frame = book(400)
    frame.assign(bad=frame.debt * 5000.5).to_csv("prices.csv", index=False)
    printed = run("train", "prices.csv", "--target", "bad", "--max-rules", 3, "-o", "model.json").stdout
    printed += run("edit", "model.json", "prices.csv", "--suggest", 0).stdout
    assert "RMSE" in printed and "e+0" not in printed
