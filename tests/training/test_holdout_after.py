"""`--holdout-after` holds out the later rows, and with `--group` only those of new customers."""

import datetime
import json

import pandas as pd
import pytest
from customers import customers, sides
from sklearn.metrics import roc_auc_score

import tree2code
from tree2code import Tree2CodeError
from tree2code.tables import Source, read_dataset
from tree2code.tables.datasets.side_columns import SideColumns
from tree2code.wording.holdout import holdout_sentence

TABLE = customers()
IS_LATER = TABLE.applied_on > "2024-08-31"
IS_NEW = ~TABLE.customer.isin(TABLE.customer[~IS_LATER])
QUICK = {"ccp_alpha": 0, "max_depth": 2}


@pytest.fixture(scope="module")
def model():
    return tree2code.train(TABLE, "bad", holdout_after="applied_on=2024-08", drop="customer", **QUICK)


@pytest.fixture(scope="module")
def grouped():
    return tree2code.train(
        TABLE, "bad", holdout_after={"applied_on": datetime.date(2024, 8, 31)}, group="customer", **QUICK
    )


def test_the_later_rows_are_the_holdout(model):
    later = TABLE[IS_LATER]
    assert model.evaluation.holdout.rows == len(later)
    assert model.evaluation.holdout.auc == pytest.approx(
        roc_auc_score(later.bad, tree2code.predict(model, later).probability)
    )
    earlier_only = tree2code.train(TABLE[~IS_LATER], "bad", holdout=0, drop=["customer", "applied_on"], **QUICK)
    assert tree2code.predict(model, TABLE).equals(tree2code.predict(earlier_only, TABLE))
    assert holdout_sentence(earlier_only) is None
    assert holdout_sentence(model) == (
        f"The holdout is the {len(later)} rows whose applied_on is after 2024-08-31. "
        f"The tree was grown on the {600 - len(later)} rows up to 2024-08-31."
    )


@pytest.mark.parametrize(
    ("pattern", "value"),
    [
        ("%Y-%m-%d", "31/08/2024"),
        ("%Y-%m-%d 23:59", "2024-08-31 00:00:00"),
        ("%Y-%m-%d", "20240831"),
        ("%d/%m/%Y", "2024-08"),
        ("%m/%d/%y", "08/31/24"),
        ("%d %b %Y", "Aug 2024"),
        ("%b-%Y", "08/2024"),
        ("%Y-%m", "2024-08-15"),
        ("%m.%Y", "08.2024"),
        ("%Y%m", "202408"),
        ("%Y%m", "2024-08"),
        ("%Y%m%d", "31 August 2024"),
        ("%m", "8"),
    ],
)
def test_spellings_of_the_column_and_the_value(pattern, value):
    assert is_later(TABLE.applied_on.dt.strftime(pattern), value) == IS_LATER.tolist()


def is_later(cells, value):
    frame = {"when": list(cells), "x": list(range(len(cells))), "y": [row % 2 for row in range(len(cells))]}
    side_columns = SideColumns(holdout_after=("when", value))
    return read_dataset(Source(frame=frame), "y", side_columns=side_columns).is_later.tolist()


@pytest.mark.parametrize(
    ("cells", "value"),
    [
        (["13/01/2024", "03/04/2024", "04/04/2024"], "03/04/2024"),
        (["01/13/2024", "03/04/2024", "03/05/2024"], "03/04/2024"),
        (["2023-01-01", "2023-12-31", "2024-01-01"], "2023"),
        ([45000, 45535, 45536], "2024-08-31"),
        (["1.000,25", "1.500,5", "1.500,75"], "1500.5"),
        ([-9, 9, 10], "9"),
    ],
)
def test_only_what_is_strictly_after_is_later(cells, value):
    assert is_later(cells, value) == [False, False, True]


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({}, {"holdout": 0}, "Give only one of them"),
        ({}, {"holdout_after": "applied_on"}, "takes a column and a value"),
        ({}, {"holdout_after": {"a": 1, "b": 2}}, "takes a column and a value"),
        ({}, {"holdout_after": ("applied_on", "soon")}, "cannot read 'soon' as one date"),
        ({}, {"holdout_after": "applied_on=03/04/2024"}, "cannot read '03/04/2024' as one date"),
        ({}, {"holdout_after": "applied_on=2024-08-31 12:00"}, "whole days"),
        ({}, {"holdout_after": "applied_on=2025-01"}, "after 2025-01-31 in no row.*runs from 2024-01"),
        ({}, {"holdout_after": ("income", 0)}, "after 0 in every row"),
        ({"applied_on": TABLE.applied_on.mask(TABLE.index == 4)}, {}, "'' in row 5, which is a missing value"),
        (
            {"applied_on": TABLE.applied_on.astype(str).mask(TABLE.index == 4, "tbd")},
            {},
            "'tbd' in row 5, which is not a date",
        ),
        ({"bad": TABLE.bad * IS_LATER}, {}, "in every row of class '1'"),
        ({"w": 1.0 - IS_LATER}, {"weight": "w"}, "has a weight of 0"),
        ({"customer": TABLE.index % 10}, {"group": "customer"}, "no new one is left"),
    ],
)
def test_boundaries_that_cannot_be_used(changes, options, message):
    with pytest.raises(Tree2CodeError, match=message):
        tree2code.train(TABLE.assign(**changes), "bad", **{"holdout_after": "applied_on=2024-08"} | options)


def test_later_rows_of_known_customers_are_on_neither_side(grouped):
    n_left_out = (IS_LATER & ~IS_NEW).sum()
    training, holdout = sides(grouped, TABLE)
    assert training == TABLE.customer[~IS_LATER].astype(str).tolist()
    assert holdout == TABLE.customer[IS_NEW].astype(str).tolist()
    assert (grouped.evaluation.training.rows, grouped.evaluation.holdout.rows) == (len(training), len(holdout))
    assert f"Left out {n_left_out} rows after 2024-08-31 whose 'customer'" in " ".join(grouped.provenance.notices)
    assert f"the {n_left_out} later rows" in holdout_sentence(grouped)


def test_the_own_table_is_divided_in_the_same_way_again(grouped, tmp_path):
    grouped.save(tmp_path / "model.json")
    resaved = pd.concat([TABLE.head(2).assign(bad=None, applied_on=pd.NaT), TABLE])
    resaved.to_csv(tmp_path / "own.csv", date_format="%d.%m.%Y", index=False)
    assert (
        tree2code.load(tmp_path / "model.json", tmp_path / "own.csv").evaluation.holdout == grouped.evaluation.holdout
    )
    assert tuple(tree2code.check(grouped, TABLE).findings) == grouped.evaluation.findings
    assert sides(tree2code.edit(grouped, TABLE, prune=1), TABLE) == sides(grouped, TABLE)
    assert tree2code.refresh(grouped, TABLE).evaluation.training.rows == len(TABLE)


def test_training_rows_never_pass_for_unseen(model, grouped):
    moved = TABLE.assign(applied_on=TABLE.applied_on + pd.Timedelta(days=20))
    for trained in model, grouped:
        assert sides(trained, TABLE[::-1])[1] == []
        with pytest.raises(Tree2CodeError, match="in another order"):
            tree2code.edit(trained, TABLE[::-1], prune=1)
        with pytest.raises(Tree2CodeError, match="does not divide them as it did"):
            tree2code.check(trained, moved)
        with pytest.raises(Tree2CodeError, match="but not 'applied_on'"):
            tree2code.check(trained, TABLE.drop(columns="applied_on"))


def test_the_command_reads_standard_input(run, grouped):
    options = "--target bad --group customer --holdout-after applied_on=2024-08 --ccp-alpha 0 --max-depth 2 -o m.json"
    result = run("train", "-", *options.split(), input=TABLE.to_csv(index=False))
    assert f"The holdout is the other {IS_NEW.sum()} later rows." in result.stderr
    assert tree2code.load("m.json").evaluation.holdout == grouped.evaluation.holdout
    settings = json.loads(run("show", "m.json", "--json").stdout)["settings"]
    assert (settings["group"], settings["holdout_after"]) == ("customer", "applied_on=2024-08-31")
