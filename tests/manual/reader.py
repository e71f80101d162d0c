"""Follows a page as its reader would: block by block, in one folder. blocks.py describes the kinds of block."""

import contextlib
import io
import os
import re
import shutil
import subprocess
import sys
import tomllib
import traceback
from pathlib import Path

import pytest
from blocks import PageError, find_blocks, is_excerpt, is_quotation

from tree2code.policy.files import read_policy

ROOT = Path(__file__).parents[2]
EXPECTED_STATUS = re.compile(r" +# exits with (\d+)$", re.MULTILINE)
INSTALL_LINE = re.compile(r".*pip install.*\n")
PROGRAMS = ("sqlite3", "psql", "make", "cc")


def follow(page, folder, server_url=None):
    """Run every block of a page's Markdown in `folder`, and raise a PageError at the first that is wrong.

    Without a server, the blocks that need one are left out, and the test is skipped once the rest have passed.
    """
    reader = Reader(folder, server_url)
    left_out = []
    for block in find_blocks(page):
        if "$URL" in block.text and not server_url:
            left_out.append(block.line)
            continue
        try:
            printed = getattr(reader, block.kind)(block)
        except Exception as error:
            cause = error if isinstance(error, PageError) else traceback.format_exc()
            raise PageError(f"line {block.line}: this block fails.\n{block.text}\n{cause}") from None
        if block.output is not None and not is_quotation(block.output, printed):
            raise PageError(f"line {block.line}: the page shows\n{block.output}\nbut the block prints\n{printed}")
    if left_out:
        pytest.skip(f"the blocks at lines {left_out} need $TREE2CODE_TEST_POSTGRESQL; .ci/servers starts a server")


class Reader:
    """Runs blocks in a folder. There is a method for each kind of block, which returns anything that it prints."""

    def __init__(self, folder, server_url):
        self.folder = folder
        self.namespace = {"__name__": "__main__"}
        self.environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        self.environment.pop("TREE2CODE_DATABASE", None)
        if server_url:
            self.environment["URL"] = server_url

    def sh(self, block):
        for line in INSTALL_LINE.findall(block.text):
            _check_extras(line)
        script = INSTALL_LINE.sub("", block.text)
        script = EXPECTED_STATUS.sub(r' && status=0 || status=$?; test "$status" -eq \1', script)
        _require(*(program for program in PROGRAMS if re.search(rf"^{program} ", script, re.MULTILINE)))
        return self._run(["bash", "-euo", "pipefail", "-c", script])

    def python(self, block):
        printed = io.StringIO()
        with contextlib.chdir(self.folder), _importing_from(self.folder), contextlib.redirect_stdout(printed):
            exec(compile(block.text, f"<block at line {block.line}>", "exec"), self.namespace)
        return printed.getvalue()

    def sql(self, block):
        _require("sqlite3")
        return self._run(["sqlite3", "-bail", "-header", "-column", block.path], block.text)

    def toml(self, block):
        read_policy(self._save(block))

    def c(self, block):
        _require("cc")
        includes = [f"-I{header.parent}" for header in sorted(self.folder.glob("*/*.h"))]
        self._run(["cc", "-std=c99", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", *includes, self._save(block)])

    def excerpt(self, block):
        path = self.folder / block.path
        if not path.exists():
            path = ROOT / block.path
        real = path.read_text(encoding="utf-8")
        if not is_excerpt(block.text, real):
            raise PageError(f"It is not in {block.path}, which reads:\n{real}")

    def drawing(self, block):
        """A drawing has nothing to run."""

    def _save(self, block):
        path = self.folder / block.path
        path.write_text(block.text, encoding="utf-8")
        return path

    def _run(self, command, standard_input=""):
        process = subprocess.run(
            command,
            cwd=self.folder,
            env=self.environment,
            input=standard_input,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            check=False,
        )
        if process.returncode:
            raise PageError(f"Its exit status is not what the page says. It prints:\n{process.stdout}")
        return process.stdout


def _require(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"the page needs {program}")


def _check_extras(install_line):
    """.ci/run and .ci/check-installs install the project. Here it is enough that the extras named are real."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = re.search(r'"\.\[([\w,]+)\]"', install_line)
    if not extras or not set(extras[1].split(",")) <= set(project["optional-dependencies"]):
        raise PageError("It installs something other than the project and its extras.")


@contextlib.contextmanager
def _importing_from(folder):
    """Let a block import the Python that its page generated, and keep those modules from other pages."""
    loaded_before = set(sys.modules)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        try:
            yield
        finally:
            for name in set(sys.modules) - loaded_before:
                if (folder / name.partition(".")[0]).exists():
                    del sys.modules[name]
