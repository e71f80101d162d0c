"""The tests of the pages fail on a page that is wrong, and pass once it is mended."""

import pytest
from blocks import PageError, is_quotation
from reader import follow


def fence(language, text, comment=None):
    above = f"<!-- {comment} -->\n" if comment else ""
    return f"{above}```{language}\n{text}\n```\n\n"


ECHO = fence("sh", "echo one; echo two >&2")
WRITE = fence("sh", "printf 'a\\n  b\\nc\\n' > letters.txt")
QUERY = fence("sql", "SELECT 6 * 7 AS answer;", "run on test.db")

# Each case is a right page, a part of it, and what makes that part wrong.
EDITS = {
    "wrong output": (ECHO + fence("text", "one\ntwo"), "one\ntwo", "one\nthree"),
    "a line left out in silence": (ECHO + fence("text", "...\ntwo"), "...\n", ""),
    "output under another heading": (ECHO + fence("text", "one\ntwo"), "```text", "## Next\n\n```text"),
    "a second output": (ECHO + fence("text", "one\ntwo") + "END", "END", fence("text", "one\ntwo")),
    "a failing command": (fence("sh", "true\necho done"), "true", "false"),
    "a failure in a pipe": (fence("sh", "true | cat"), "true", "false"),
    "another exit status": (fence("sh", "(exit 1)  # exits with 1\necho done"), "(exit 1)", "(exit 2)"),
    "success in place of failure": (fence("sh", "false  # exits with 1"), "false", "true"),
    "an unknown extra": (fence("sh", 'pip install ".[cc]"'), "cc", "compiler"),
    "broken Python": (fence("python", "rate = 2") + fence("python", "rate + 1"), "rate + 1", "rates + 1"),
    "wrong Python output": (fence("python", "print(6 * 7)") + fence("text", "42"), "42", "43"),
    "an unknown policy key": (fence("toml", "# policy.toml\n[decision]\ncutoff = 0.3"), "cutoff", "cut_off"),
    "a policy with no file name": (fence("toml", '# policy.toml\nname = "Loans"'), "# policy.toml\n", ""),
    "broken C": (fence("c", "/* main.c */\nint main(void) { return 0; }"), "return 0", "return zero"),
    "broken SQL": (QUERY, "6 * 7", "six"),
    "wrong SQL output": (QUERY + fence("text", "answer\n------\n42"), "42", "43"),
    "SQL with no database": (QUERY, "<!-- run on test.db -->\n", ""),
    "a wrong excerpt": (WRITE + fence("text", "b\nc", "excerpt of letters.txt"), "b\nc\n```", "a\nc\n```"),
    "an unmarked drawing": (fence("text", "a -> b", "drawing"), "<!-- drawing -->\n", ""),
    "code marked as a drawing": (fence("text", "false", "drawing"), "```text", "```sh"),
    "an unknown language": (ECHO, "```sh", "```ruby"),
    "no language": (ECHO, "```sh", "```"),
    "an unclosed fence": (ECHO, "\n```\n", "\n"),
    "a failing block in a list": ("1. Run:\n\n   ```sh\n   true\n   ```\n", "true", "false"),
}


@pytest.mark.parametrize(("page", "right", "wrong"), EDITS.values(), ids=EDITS)
def test_a_wrong_page_fails(page, right, wrong, tmp_path):
    follow(page, tmp_path)
    with pytest.raises(PageError):
        follow(page.replace(right, wrong), tmp_path)


def test_a_block_that_needs_a_server_is_not_passed_over_in_silence(tmp_path):
    page = fence("sh", 'echo "$URL"') + fence("text", "the server") + fence("sh", "touch reached")
    with pytest.raises(pytest.skip.Exception, match=r"lines \[1\]"):
        follow(page, tmp_path)
    assert (tmp_path / "reached").exists()
    follow(page, tmp_path, "the server")
    with pytest.raises(PageError):
        follow(page, tmp_path, "another server")


@pytest.mark.parametrize(
    ("quoted", "real", "matches"),
    [
        ("a.sql  SQLite 3.40.1  agrees on 681 rows", "a.sql  SQLite 3.9.0   agrees on 681 rows", True),
        ("a.sql  SQLite 3.40.1  agrees on 681 rows", "a.sql  SQLite 3.40.1  agrees on 680 rows", False),
        ("a.sql  SQLite 3.40.1", "a.sql  DuckDB 3.40.1", False),
        ("a.c  cc 12.2.0  agrees", "a.c  clang 17.0.1  agrees", True),
        ("median 30 ns", "median 412 ns", True),
        ("AUC 0.776", "AUC 0.775", False),
        ("Wrote out: ...", "Wrote out: model.json", True),
        ("Wrote out: ...", "Wrote out: model.json\nFAILURE", False),
        ("a\n...\nc", "a\nc", True),
        ("c\n...\na", "a\nb\nc", False),
        ("a\n  b", "a\nb", False),
    ],
)
def test_only_versions_timings_and_marked_gaps_may_differ(quoted, real, matches):
    assert is_quotation(quoted, real) is matches
