"""Every page of the documentation: its blocks run, its output is real, and its links lead somewhere."""

import os
import re
import shutil
import uuid
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import pytest
from blocks import find_anchors, find_blocks
from reader import ROOT, follow

import tree2code
from tree2code.cli import main

DOCS = sorted(path.relative_to(ROOT).as_posix() for path in ROOT.glob("docs/**/*.md"))
PAGES = ["README.md", "examples/README.md", *DOCS]


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


@pytest.fixture
def clone(tmp_path):
    """A scratch folder with what the pages use of a clone of the repository."""
    for name in ("examples", "benchmarks"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("out", "__pycache__"))
    return tmp_path


@pytest.fixture
def server_url(page):
    """The URL of an empty PostgreSQL database, if the page needs one and there is a server."""
    url = os.environ.get("TREE2CODE_TEST_POSTGRESQL")
    if not url or "$URL" not in read(page):
        yield None
        return
    name = f"manual_{uuid.uuid4().hex}"
    with pytest.importorskip("psycopg").connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
        yield urlsplit(url)._replace(path=name).geturl()
        connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES)
def test_a_page_runs_as_written(page, clone, server_url):
    follow(read(page), clone, server_url)


@pytest.mark.slow
def test_the_readme_starts_a_newcomer_off(clone, loans):
    """The README as far as its rule sheet: the first command, the SQL view and the C engine."""
    start, _ = read("README.md").split("\n## A rule sheet\n")
    follow(start, clone)

    # The page shows what the C engine printed, so this holds the engine to the model.
    probabilities = tree2code.load(clone / "out" / "model.json").predict_proba(pd.read_csv(loans))
    assert f"mean probability {np.mean(probabilities[:, 1]):.6f}\n" in start


@pytest.mark.parametrize("page", PAGES)
def test_the_tests_know_how_to_run_every_block(page):
    blocks = find_blocks(read(page))
    outputs = [block for block in blocks if block.output is not None]
    assert 2 * (len(blocks) + len(outputs)) == read(page).count("```")


@pytest.mark.parametrize("page", [*PAGES, "CHANGELOG.md"])
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", read(page)):
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists(), path
        if anchor:
            assert anchor in find_anchors(read(target)), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    assert [page for page in DOCS if f"]({page})" not in read("README.md")] == []


def test_the_page_of_commands_lists_every_command():
    assert set(re.findall(r"^\| `([a-z]+) [A-Z]", read("docs/commands.md"), re.MULTILINE)) == set(main.commands)
