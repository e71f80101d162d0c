"""Finds the fenced blocks of a page, and compares a quotation with the real text.

What the tests do with a block follows from its language:

    sh       Bash runs it, and stops at the first failure. A command that should fail ends in `# exits with 1`.
             A block that uses `$URL` needs PostgreSQL. A line with `pip install` is left to the scripts in .ci.
    python   It runs in the page's one namespace.
    toml     It is read as a policy, and saved under the name in its first line: `# policy.toml`.
    c        It is compiled, and saved under the name in its first line: `/* score.c */`.
    text     It must be what the block before it printed. That block must be under the same heading.

or from an HTML comment on the line above it:

    <!-- run on bank.db -->            SQL, which the SQLite shell runs on that file.
    <!-- excerpt of out/credit.c -->   Lines of that file, in the scratch folder or else in the repository.
    <!-- drawing -->                   Text that is neither code nor output.

Any other block is an error. In output and excerpts, `...` stands for left-out lines, or for part of a line.
"""

import re
import textwrap
from dataclasses import dataclass

FENCE_OR_HEADING = re.compile(
    r"^#+[ ](?P<heading>[^\n]+)$"
    r"|^(?:[ ]*<!--[ ](?P<comment>[^\n]*)[ ]-->\n+)?"
    r"[ ]*(?P<fence>```+|~~~+)(?P<language>[^\n]*)\n(?P<text>.*?)^[ ]*(?P=fence)$",
    re.MULTILINE | re.DOTALL,
)
ANY_FENCE = re.compile(r"```|~~~")
FILE_NAME = re.compile(r"(?:#|/\*) ([\w-]+\.(?:toml|c))\b")
ENGINE_VERSION = re.compile(r"\b(?:(Python|SQLite|DuckDB|PostgreSQL|lightgbm)|cc|gcc|clang) \d+(\.\w+)+")
TIMING = re.compile(r"\b\d+ ns\b")
PRINTING_KINDS = ("sh", "python", "sql")


class PageError(AssertionError):
    """A block of a page is unknown, fails, or quotes something wrongly."""


@dataclass
class Block:
    """One fenced block. `path` is the file that it names, and `output` is the text that the page says it prints."""

    kind: str
    text: str
    line: int
    path: str | None = None
    output: str | None = None


def find_blocks(page):
    """Return the blocks of a page's Markdown in order, with each output attached to the block that prints it."""
    if ANY_FENCE.search(FENCE_OR_HEADING.sub("", page)):
        raise PageError("A fence is not closed, or does not start its line.")
    blocks = []
    awaiting_output = None
    for match in FENCE_OR_HEADING.finditer(page):
        if match["heading"]:
            awaiting_output = None
            continue
        block = _classify(match, line=page.count("\n", 0, match.start("fence")) + 1)
        if block.kind != "output":
            blocks.append(block)
        elif awaiting_output:
            awaiting_output.output = block.text
        else:
            raise PageError(f"line {block.line}: this text follows no command. Is it a drawing or an excerpt?")
        awaiting_output = block if block.kind in PRINTING_KINDS else None
    return blocks


def _classify(match, line):
    text = textwrap.dedent(match["text"])
    language = match["language"]
    comment = match["comment"] or ""
    if comment.startswith("excerpt of "):
        return Block("excerpt", text, line, comment.removeprefix("excerpt of "))
    if language == "sql" and comment.startswith("run on "):
        return Block("sql", text, line, comment.removeprefix("run on "))
    if language == "text" and comment == "drawing":
        return Block("drawing", text, line)
    if not comment:
        file_name = FILE_NAME.match(text)
        if language in ("toml", "c") and file_name:
            return Block(language, text, line, file_name[1])
        if language in ("sh", "python"):
            return Block(language, text, line)
        if language == "text":
            return Block("output", text, line)
    raise PageError(f"line {line}: the tests cannot run this {language!r} block. tests/manual/blocks.py says how.")


def find_anchors(page):
    """Return the anchors that GitHub gives to the headings of a page."""
    headings = [match["heading"] for match in FENCE_OR_HEADING.finditer(page) if match["heading"]]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def is_quotation(quoted, real):
    """Tell whether `quoted` is the whole of `real`, apart from what `...` leaves out and what varies by machine."""
    pattern = ""
    for line in _comparable_lines(quoted):
        if line.strip() == "...":
            pattern += r"(?:.*\n)*?"
        else:
            pattern += ".*".join(map(re.escape, line.split("..."))) + r"\n"
    return re.fullmatch(pattern, "".join(f"{line}\n" for line in _comparable_lines(real))) is not None


def is_excerpt(quoted, real):
    """Tell whether `quoted` is a run of the lines of `real`, however far either is indented."""
    quoted, real = (re.sub(r"(?m)^[ \t]+", "", text) for text in (quoted, real))
    return is_quotation(f"...\n{quoted}...\n", real)


def _comparable_lines(text):
    """Drop versions and timings, and the padding of columns, which depends on them. Indentation stays."""
    text = TIMING.sub("TIME", ENGINE_VERSION.sub(r"\1 VERSION", text))
    return [re.sub(r"(?<=\S) +", " ", line.rstrip()) for line in text.strip("\n").splitlines()]
