"""The sheet as a reader gets it."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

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
