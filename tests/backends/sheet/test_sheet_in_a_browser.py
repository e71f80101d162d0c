"""The sheet as a reader gets it: on a phone, and on paper."""

import shutil
import subprocess
import tomllib

import numpy as np
import pandas as pd
import pytest
from browser import assert_readable
from random_models import deciding_model

import tree2code

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("browser")]

ATTACK = "<script>document.title='ran'</script><img src=x>"
NAMES = {
    "debt_ratio": "ratio_of_all_monthly_debt_payments_to_gross_monthly_household_income_at_application",
    "income": "年収\uff08万円\uff09",
    "amount": "Fläche m²",
    "job": ATTACK,
}


def printed_pages(page, paper, folder):
    """Return the lines of each page, without the page's number."""
    if not shutil.which("pdftotext"):
        pytest.skip("pdftotext is not on the PATH")
    page.pdf(path=folder / "printed.pdf", format=paper)
    text = subprocess.run(["pdftotext", "-layout", folder / "printed.pdf", "-"], capture_output=True, check=True).stdout
    return [
        [line.strip() for line in each.splitlines() if line.strip()][:-1] for each in text.decode().split("\f")[:-1]
    ]


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_page_one_is_one_page_and_no_page_ends_in_a_heading(page, loans, tmp_path, paper):
    tree2code.build(loans, "defaulted", tmp_path, policy=loans.with_name("policy.toml"), to="rules")
    assert_readable(page, tmp_path / "verification.html")
    assert_readable(page, tmp_path / "rules.html")
    pages = printed_pages(page, paper, tmp_path)
    assert "What needs attention" in pages[0]
    assert pages[1][0].startswith("Contents")
    assert {lines[-1] for lines in pages}.isdisjoint(page.locator("h2, h3").all_inner_texts())


def test_each_of_100_rules_is_reached_from_the_picture(page, loans, tmp_path):
    table = pd.read_csv(loans).rename(columns=NAMES).replace("Office", ATTACK)
    model = tree2code.train(table, "defaulted", max_rules=100, search="cart")
    tree2code.compile(model, tmp_path, to="rules")
    assert_readable(page, tmp_path / "rules.html")
    links = page.eval_on_selector_all(".leaf a", "all => all.map(a => [a.innerText, a.hash])")
    assert sorted(links) == sorted([f"R{number}", f"#R{number}"] for number in range(1, 101))
    assert page.eval_on_selector_all("a", "all => all.filter(a => !document.getElementById(a.hash.slice(1)))") == []
    page.locator("#the-tree").get_by_text("R87", exact=True).click()
    assert page.locator(":target h3").inner_text().startswith("R87 ")
    assert 0 <= page.locator(":target").bounding_box()["y"] < 100
    assert page.locator("script, img").count() == 0
    assert all(name in page.locator("#the-tree").inner_text() for name in NAMES.values())


def test_classes_with_a_shared_start_are_told_apart(page, loans, tmp_path):
    table = pd.read_csv(loans, nrows=900)
    classes = [f"Referred to the underwriting team, level {level}" for level in (1, 2, 3)]
    table["route"] = np.take(classes, table.arrears.clip(0, 2))
    tree2code.compile(tree2code.train(table, "route"), tmp_path, to="rules")
    assert_readable(page, tmp_path / "rules.html")
    assert [text.split('"')[1] for text in page.locator(".leaf").all_inner_texts()] == classes


def test_words_that_run_from_right_to_left_keep_their_counts(page, loans, tmp_path):
    policy = tomllib.loads(loans.with_name("policy.toml").read_text())
    policy["decision"] |= {"decline": "مرفوض", "refer": "مراجعة"}
    tree2code.compile(tree2code.train(loans, "defaulted", policy=policy), tmp_path, to="rules")
    assert_readable(page, tmp_path / "rules.html")
    declined, referred = (word.bounding_box()["x"] for word in page.locator("#R6 .headline bdi").all())
    assert declined < referred


def test_an_ensembles_bars_are_to_scale(page, tmp_path):
    tree2code.compile(deciding_model(1), tmp_path, to="rules")
    assert_readable(page, tmp_path / "rules.html")
    tables = page.locator("#effects-of-the-inputs section").all()
    assert len(tables) > 5
    for table in tables:
        amounts = [float(text) for text in table.locator("td:nth-child(3)").all_inner_texts()]
        widths = [bar.bounding_box()["width"] for bar in table.locator(".bar span").all()]
        scale = max(widths) / max(map(abs, amounts))
        assert widths == pytest.approx([abs(amount) * scale for amount in amounts], abs=1)
