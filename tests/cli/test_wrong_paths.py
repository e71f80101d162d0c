"""A missing column, a folder in the place of a model, and a page under another format's name."""

from pathlib import Path

import pandas as pd
import pytest

import tree2code
from tree2code.tables.column_names import find_columns, find_inputs

ON_A_TABLE = ["evaluate", "check", "predict", "monitor"]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    rows = pd.DataFrame({"debt": range(80), "job": ["a", "b"] * 40}).assign(bad=lambda table: table.debt // 40)
    rows.to_csv(folder / "rows.csv", index=False)
    rows.drop(columns="job").to_csv(folder / "short.csv", index=False)
    tree2code.compile(tree2code.train(rows, "bad", max_depth=1, ccp_alpha=0, keep="debt"), folder / "out", to="python")
    return folder


@pytest.mark.parametrize("command", ON_A_TABLE)
def test_a_missing_column_is_reported_with_all_of_the_tables_names(run, built, command):
    error = run(command, built / "out/model.json", built / "short.csv", status=2).stderr
    assert "has no column 'job'. The names are 'bad', 'debt'." in error


def test_a_column_that_another_input_has_is_not_offered_for_a_missing_one():
    with pytest.raises(tree2code.Tree2CodeError, match=r"The names are 'month', 'PAY_2'\.$"):
        find_columns(["pay_1", "pay_2"], ["PAY_2", "month"])


def test_the_target_is_listed_too_for_a_model_without_names():
    with pytest.raises(tree2code.Tree2CodeError, match=r"The names are 'debt', 'bad', 'x0'\.$"):
        find_inputs(["x0", "income"], ["x0", "debt", "bad"], named=False, not_inputs=["bad"])


@pytest.mark.parametrize("command", ON_A_TABLE)
def test_a_folder_in_the_place_of_a_model_names_the_model_in_it(run, built, command):
    error = run(command, built / "out", built / "rows.csv", status=2).stderr
    assert f"Give the model in it: {built / 'out/model.json'}." in error


def test_other_folders_are_not_blamed_on_the_free_space(run, built):
    assert "It has no model.json" in run("show", built, status=2).stderr
    assert "free space" not in run("predict", built / "out/model.json", built, status=2).stderr


@pytest.mark.parametrize("name", ["page.pdf", "page.TXT", "page.xlsx"])
def test_a_page_under_another_formats_name_is_refused_before_anything_is_read(run, built, name):
    for command in (["evaluate", "no.json", "no.csv"], ["diff", "no.json", "no.json"], ["verify", built / "out"]):
        assert "Name it page.html." in run(*command, "-o", name, status=2).stderr
    assert not Path(name).exists()


@pytest.mark.parametrize("name", ["page.HTM", "page", "page.v2", "page-2025.06"])
def test_a_name_that_says_no_other_format_gets_the_page(run, built, name):
    run("diff", built / "out/model.json", built / "out/model.json", "-o", name)
    assert "<html" in Path(name).read_text()


def test_monitor_takes_any_name(run, built):
    run("monitor", built / "out/model.json", built / "rows.csv", "-o", "page.txt")
    assert "<html" in Path("page.txt").read_text()
