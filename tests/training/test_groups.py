"""`--group` keeps a customer's rows on one side of the holdout and of every fold."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from customers import ROWS_EACH, customers, sides
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

import tree2code
from tree2code import Tree2CodeError
from tree2code.analysis import groups
from tree2code.analysis.counting import first_rows
from tree2code.tables import Source, read_dataset
from tree2code.tables.datasets.side_columns import SideColumns
from tree2code.training import folds, searching
from tree2code.wording.holdout import holdout_sentence

TABLE = customers().drop(columns="applied_on")
QUICK = {"ccp_alpha": 0, "max_depth": 2}


@pytest.fixture(scope="module")
def model():
    return tree2code.train(TABLE, "bad", group="Customer", **QUICK)


@pytest.fixture
def dealt(monkeypatch):
    """The target and the fold of each row, from every division into folds."""
    calls, assign = [], folds.assign_folds

    def spy(target, *arguments):
        calls.append((target, assign(target, *arguments)))
        return calls[-1][1]

    monkeypatch.setattr(folds, "assign_folds", spy)
    return calls


def test_a_tree_that_learns_customers_by_heart_is_found_out():
    table = customers(300).drop(columns="applied_on")
    options = {"ccp_alpha": 0, "min_samples_leaf": 2, "max_depth": 14}
    assert tree2code.train(table, "bad", drop="customer", **options).evaluation.holdout.auc > 0.85
    assert tree2code.train(table, "bad", group="customer", **options).evaluation.holdout.auc == pytest.approx(
        0.5, abs=0.12
    )


def test_no_customer_is_on_both_sides_and_the_column_is_recorded(model):
    training, holdout = sides(model, TABLE)
    assert not set(training) & set(holdout)
    assert (
        (len(training), len(holdout)) == (model.evaluation.training.rows, model.evaluation.holdout.rows) == (450, 150)
    )
    assert [feature.name for feature in model.features] == ["income", "debt"]
    assert json.dumps(tree2code.show(model).to_dict()).count('"group": "customer"') == 1
    assert holdout_sentence(model) == (
        "The holdout is 150 of the 600 rows (25.0%), chosen at random by customer: rows with the same customer are "
        "all on one side."
    )


def test_no_customer_is_in_two_folds(dealt):
    table = TABLE.assign(bad=TABLE.customer * 1.5 + 0.25)  # so the target shows whose row it is
    tree2code.train(table, "bad", group="customer", max_depth=2, min_samples_leaf=20)
    assert len(dealt) == 2  # pruning, and the leak check
    guided = tree2code.train(table, "bad", group="customer", max_rules=3)
    assert len(dealt) == 5  # the teachers with the table of sizes, the leak check, and the stability check
    tree2code.edit(guided, table, regrow=0)
    assert len(dealt) == 8
    for target, fold in dealt:
        assert len(set(fold)) > 1
        assert pd.Series(fold).groupby(target).nunique().max() == 1


def test_calibration_is_out_of_fold_by_customer(dealt):
    model = tree2code.train(TABLE, "bad", group="customer", calibrate="platt", cutoff="f1", **QUICK)
    training, _ = sides(model, TABLE)
    of_training_rows = [fold for _, fold in dealt if len(fold) == len(training)]
    assert of_training_rows
    for fold in of_training_rows:
        assert pd.Series(fold).groupby(np.array(training)).nunique().max() == 1


def test_the_stability_check_draws_whole_customers(model, monkeypatch):
    drawn, grow = [], searching.grow_best_first
    monkeypatch.setattr(
        searching, "grow_best_first", lambda data, *rest: drawn.append(data.weights) or grow(data, *rest)
    )
    tree2code.check(model, TABLE)
    training, _ = sides(model, TABLE)
    assert len(drawn) == 20
    for times_drawn in drawn:
        assert times_drawn.max() > 1
        assert pd.Series(times_drawn).groupby(np.array(training)).nunique().max() == 1


def group_ids(source):
    return first_rows(read_dataset(source, "y", side_columns=SideColumns(group="id")).group_ids).tolist()


def test_ids_match_as_people_write_them(tmp_path):
    ids = [
        "7",
        " 7 ",
        "7.0",
        "007",
        "70",
        "ab1",
        "AB1",
        "",
        "",
        "NA",
        "NA",
        "9007199254740992",
        "9007199254740993",
        "0",
    ]
    path = tmp_path / "ids.csv"
    path.write_text("id,x,y\n" + "".join(f"{id},{row},{row % 2}\n" for row, id in enumerate(ids)))
    assert group_ids(Source(str(path))) == [0, 0, 0, 0, 4, 5, 5, 7, 8, 9, 10, 11, 12, 13]


def test_long_ids_stay_apart_in_frames_and_parquet(tmp_path):
    columns = {"id": [2**60, 2**60 + 1, None, 2**60, None], "x": [1, 2, 3, 4, 5], "y": [0, 1, 0, 1, 0]}
    pl.DataFrame(columns).write_parquet(tmp_path / "ids.parquet")
    in_pandas = pd.DataFrame(columns | {"id": pd.array(columns["id"], "Int64")})
    for source in Source(frame=pl.DataFrame(columns)), Source(frame=in_pandas), Source(str(tmp_path / "ids.parquet")):
        assert group_ids(source) == [0, 1, 2, 0, 4]


@pytest.mark.parametrize("seed", range(20))
def test_links_make_scipys_connected_components(seed, monkeypatch):
    monkeypatch.setattr(groups, "_CHANCE_CHAIN_SHARE", 1)
    rng = np.random.default_rng(seed)
    ids, copies = rng.integers(0, 10 + 10 * seed, 200), first_rows(rng.integers(0, 200, 200))
    edges = coo_matrix((np.ones(400), (np.tile(np.arange(200), 2), np.r_[200 + ids, copies])), (500, 500))
    expected = first_rows(connected_components(edges, directed=False)[1][:200])
    assert groups.link_groups(ids, copies).tolist() == expected.tolist()


def test_a_customer_who_returns_under_another_id_stays_on_one_side():
    returning = TABLE.drop_duplicates("customer").assign(
        person=lambda rows: rows.customer, customer=lambda rows: -rows.customer
    )
    table = pd.concat([TABLE.assign(person=TABLE.customer), returning])
    training, holdout = sides(tree2code.train(table, "bad", group="customer", drop="person", **QUICK), table, "person")
    assert len(holdout) == 25 * (ROWS_EACH + 1)
    assert not set(training) & set(holdout)


def test_look_alikes_do_not_chain_everyone_into_one_group(caplog):
    table = TABLE.assign(income=np.arange(600) // 2 * 1.5, debt=1 + np.arange(600) // 2 % 7)
    training, holdout = sides(tree2code.train(table, "bad", group="customer", **QUICK), table)
    assert len(holdout) == 150
    assert not set(training) & set(holdout)
    assert "only the ids keep rows together" in caplog.text


def test_the_holdout_is_found_again_in_another_spelling(model, tmp_path):
    TABLE.assign(customer=TABLE.customer.map(" {:05}.0".format)).to_csv(tmp_path / "own.csv", sep=";", index=False)
    model.save(tmp_path / "model.json")
    for again in tree2code.load(tmp_path / "model.json", tmp_path / "own.csv"), tree2code.edit(model, TABLE, prune=0):
        assert sides(again, TABLE) == sides(model, TABLE)
        assert again.evaluation.holdout.rows == 150


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TABLE.drop(columns="customer"), "holds the model's training rows but not 'customer'"),
        (TABLE.assign(customer=TABLE.customer // 2), "'customer' does not divide them as it did"),
    ],
)
def test_the_own_table_needs_the_same_groups(model, table, message, tmp_path):
    model.save(tmp_path / "model.json")
    for call in (
        lambda: tree2code.check(model, table),
        lambda: tree2code.edit(model, table, prune=0),
        lambda: tree2code.explain(model, table, node=0),
        lambda: tree2code.load(tmp_path / "model.json", table),
    ):
        with pytest.raises(Tree2CodeError, match=message):
            call()


def test_another_table_needs_no_ids(model):
    other = customers(seed=1).drop(columns="customer")
    assert sides(model, other, "bad")[0] == []


@pytest.mark.parametrize(
    ("ids", "options", "message"),
    [
        (TABLE.customer % 4, {}, "only 4 ids"),
        (None, {}, "only 0 ids"),
        (TABLE.customer.clip(upper=30), {}, "426 of 600 rows have the same 'customer'"),
        (TABLE.customer % 5, {"holdout": 0.05}, "too few groups to hold any out"),
        (TABLE.customer % 5, {"holdout": 0.8}, "Too few groups of 'customer' are left for training"),
        (TABLE.customer, {"group": "bad"}, "'bad' is the target"),
        (TABLE.customer, {"group": "custom"}, "no column 'custom'"),
        (TABLE.customer, {"monotone": {"customer": "up"}}, "keep='customer'"),
    ],
)
def test_groups_that_cannot_be_used(ids, options, message):
    with pytest.raises(Tree2CodeError, match=message):
        tree2code.train(TABLE.assign(customer=ids), "bad", **{"group": "customer"} | options)


def test_the_column_is_an_input_only_if_kept(caplog):
    kept = tree2code.train(TABLE, "bad", group="customer", keep="customer", **QUICK)
    assert kept.features[0].name == "customer"
    assert not set.intersection(*map(set, sides(kept, TABLE)))
    policy = {
        "decision": {"cutoff": 0.99},
        "inputs": {name: {"reason": name} for name in ("customer", "income", "debt")},
    }
    assert list(
        tree2code.train(TABLE, "bad", group="customer", policy=policy, max_rules=2, search="cart").policy.inputs
    ) == ["income", "debt"]
    assert "The policy's entry for 'customer' is not used" in caplog.text
