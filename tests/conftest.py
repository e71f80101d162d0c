import gc
import os
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

import tree2code
from tree2code.cli import main

os.environ["OMP_NUM_THREADS"] = "1"  # the tests run side by side, and their tables are tiny
IN_CI = os.environ.get("CI") == "true"


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real tables and models, which lies beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("../shared/data is not here")
    return folder


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["TREE2CODE_CACHE"] = str(tmp_path_factory.mktemp("cache"))


def pytest_collection_finish():
    gc.freeze()  # or each full garbage collection walks every library and every collected test


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not IN_CI and "slow" not in item.config.option.markexpr:
        pytest.skip("slow: it runs in CI, or with -m slow")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if IN_CI and report.skipped:
        report.outcome = "failed"
        report.longrepr = f"CI runs every test, and this one was skipped: {report.longrepr}"
    return report


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a command in a scratch folder, and checks its exit status."""
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments, status=0, input=None):
        result = CliRunner().invoke(main, list(map(str, arguments)), input=input, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke


@pytest.fixture(scope="session")
def loans():
    return Path(__file__).resolve().parents[1] / "examples" / "loans.csv"


@pytest.fixture(scope="session")
def loan_model(loans, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.json"
    tree2code.train(loans, "defaulted", output=path)
    return path


@pytest.fixture(scope="module")
def page():
    """A page in Chromium."""
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium).new_page(viewport={"width": 1000, "height": 800})
