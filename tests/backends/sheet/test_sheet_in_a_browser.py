"""The sheet as a reader gets it."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from random_models import deciding_model

import tree2code

ATTACK = "<script>document.title='ran'</script><img src=x>"


@pytest.fixture(scope="module")
def page():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium).new_page(viewport={"width": 1000, "height": 800})


def open_sheet(page, run, *arguments):
    run("train", *arguments, "-o", "m.json")
    run("compile", "m.json", "--to", "rules", "-o", "out")
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address := Path("out/rules.html").resolve().as_uri())
    assert requests == [address]


@pytest.mark.xdist_group("browser")
@pytest.mark.parametrize(("file", "target"), [("hmeq.csv", "BAD"), ("german-credit.csv", "creditability")])
def test_it_fits_the_screen_and_prints(page, run, shared_data, file, target):
    open_sheet(page, run, shared_data / "credit" / file, "--target", target)
    assert page.evaluate("document.documentElement.scrollWidth") <= 1000
    assert page.locator("figure").count() == 4
    ends = page.eval_on_selector_all("text.branch", "all => all.map(text => text.getBBox().x + text.getBBox().width)")
    assert len(ends) > 10
    assert max(ends) < 700  # where the counts begin
    headings = page.locator("h2").all_inner_texts()
    assert headings[:2] == ["Identity", "Summary and findings"]
    assert headings[-1] == "Sign-off"
    assert 3 < page.pdf(prefer_css_page_size=True).count(b"/Type /Page\n") < 16


@pytest.mark.xdist_group("browser")
def test_users_text_stays_text(page, run, loans):
    pd.read_csv(loans).rename(columns={"debt_ratio": ATTACK}).replace("Office", ATTACK).to_csv("t.csv", index=False)
    open_sheet(page, run, "t.csv", "--target", "defaulted")
    assert page.locator("script, img").count() == 0
    assert ATTACK in page.locator(".rule").first.inner_text()


@pytest.mark.slow
@pytest.mark.xdist_group("browser")
def test_an_ensembles_sheet_fits_a_phone_and_prints(page, tmp_path):
    tree2code.compile(deciding_model(1), tmp_path, to="rules")
    page.goto((tmp_path / "rules.html").as_uri())
    assert page.pdf(prefer_css_page_size=True).count(b"/Type /Page\n") < 15
    page.set_viewport_size({"width": 390, "height": 800})
    try:
        overflows = "all => all.filter(each => each.scrollWidth > each.clientWidth + 1).length"
        assert page.eval_on_selector_all("html, section, figure", overflows) == 0
        sizes = page.eval_on_selector_all("p, td, li", "all => all.map(each => getComputedStyle(each).fontSize)")
        assert min(float(size.removesuffix("px")) for size in sizes) >= 11
        for figure in page.locator("figure").all():
            amounts = [float(text) for text in figure.locator("td:nth-child(4)").all_inner_texts()]
            widths = [bar.bounding_box()["width"] for bar in figure.locator(".raises, .lowers").all()]
            scale = max(widths) / max(map(abs, amounts))
            assert widths == pytest.approx([abs(amount) * scale for amount in amounts], abs=1)
        assert page.locator("figure").count() > 5
    finally:
        page.set_viewport_size({"width": 1000, "height": 800})
