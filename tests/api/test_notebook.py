"""Models and results as a notebook shows them."""

from html.parser import HTMLParser

import pandas as pd
from sklearn.ensemble import RandomForestClassifier

import tree2code

HOSTILE = '<img src=x onerror="alert(1)">'


class Page(HTMLParser):
    def __init__(self, shown):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(shown._repr_html_())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, text):
        self.text += text


def test_a_tree_is_a_picture_with_a_box_for_each_rule(loan_model):
    model = tree2code.load(loan_model)
    page = Page(model)
    assert (page.tags.count("table"), page.tags.count("b")) == (1, len(model.only_tree.leaves))
    assert "debt_ratio is at most 42.95" in page.text and "Holdout: 1,000 rows" in page.text


def test_an_ensemble_shows_its_importances(loans):
    table = pd.read_csv(loans)
    forest = RandomForestClassifier(3, max_depth=2, random_state=0).fit(table[["amount", "arrears"]], table.defaulted)
    page = Page(tree2code.convert(forest))
    assert "3 trees" in page.text and f"arrears{forest.feature_importances_[1]:.1%}" in page.text


def test_users_text_stays_text_in_every_result(tmp_path):
    table = pd.DataFrame({HOSTILE: [HOSTILE, "plain"] * 30, "bad": [1, 0] * 30})
    built = tree2code.build(table, "bad", tmp_path, to="python")
    model = built.model
    results = [
        model,
        built,
        tree2code.show(model),
        tree2code.init(table, "bad"),
        tree2code.check(model, table),
        tree2code.monitor(model, table),
        tree2code.explain(model, table, row=1),
        tree2code.explain(model, table, node=0),
        tree2code.diff(model, tree2code.train(table.assign(bad=1 - table.bad), "bad")),
    ]
    for result in results:
        page = Page(result)
        assert "<img src" in page.text and "img" not in page.tags, type(result)
