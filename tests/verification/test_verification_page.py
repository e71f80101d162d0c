"""`build` and `verify -o` write the result as a page, which never outlives the files that it is about."""

import hashlib
import shutil
from pathlib import Path

import pytest

import tree2code

QUICKLY = {"target": "defaulted", "to": ["python", "rules"], "max_depth": 2, "ccp_alpha": 0}
PAGE = Path("out/verification.html")


@pytest.fixture(scope="module")
def built(loans, tmp_path_factory):
    return tree2code.build(loans, output=tmp_path_factory.mktemp("built"), **QUICKLY)


@pytest.fixture
def folder(built, run):
    return Path(shutil.copytree(built.folder, "out"))


def test_the_page_names_the_result_and_each_file(built, folder):
    page = PAGE.read_text()
    assert built.files[-1] == PAGE.name
    assert "Verified: all agree with the model." in page
    assert all(outcome.engine in page and outcome.verdict in page for outcome in built.verification.outcomes)
    for name in ("model.json", "model.py", "rules.html"):
        assert hashlib.sha256((folder / name).read_bytes()).hexdigest() in page


def test_a_failure_is_on_the_page_and_no_row_is(folder, run, loans):
    code = folder / "model.py"
    code.write_text(code.read_text().replace("42.95", "40.0"))
    printed = run("verify", "out", "--data", loans, "-o", "result.html", status=1).stdout
    page = Path("result.html").read_text()
    assert "NOT VERIFIED." in page and "DIFFERS on" in page and "model.py has changed since compiled." in page
    assert "debt_ratio" in printed and "debt_ratio" not in page


def test_the_page_goes_when_the_files_change(folder, run, loan_model):
    run("compile", "out/model.json", "--to", "python,rules", "-o", "out")
    assert PAGE.exists()
    run("compile", loan_model, "--to", "python,rules", "-o", "out")
    assert not PAGE.exists()
    run("verify", "out")


def test_an_edited_page_is_not_lost(folder, run, loans, loan_model):
    PAGE.write_text(edited := PAGE.read_text() + "Seen by audit")
    with pytest.raises(tree2code.Tree2CodeError, match=r"verification\.html has been edited"):
        tree2code.build(loans, output="out", **QUICKLY)
    run("compile", loan_model, "--to", "rules", "-o", "out")
    assert PAGE.read_text() == edited
    tree2code.build(loans, output="out", force=True, **QUICKLY)
    assert "audit" not in PAGE.read_text()


def test_the_page_cannot_replace_a_verified_file(folder, run):
    assert "is an input of this command" in run("verify", "out", "-o", "out/rules.html", status=2).stderr
