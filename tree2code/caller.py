"""Who is calling, a command or a Python program, and how each spells an option.

Messages are written once, in the commands' spelling. A Python caller gets them respelled:

    Pass --max-depth.          ->  Pass `max_depth=`.
    Pass --task regression.    ->  Pass `task="regression"`.
    Pass --force.              ->  Pass `force=True`.
"""

import re
from contextvars import ContextVar

is_command = ContextVar("is_command", default=False)

SWITCHES = frozenset({"all-rules", "force", "no-header", "self-test", "tidy", "totals", "trust-pickle"})
OPTIONS = SWITCHES | {
    *("by", "calibrate", "case", "categorical", "categories", "ccp-alpha", "class-weight", "criterion", "cutoff"),
    *("data", "database", "date-format", "decimal", "dialect", "drop", "emit-sql", "expression-of", "form", "holdout"),
    *("jobs", "keep", "key", "max-depth", "min-impurity-decrease", "min-samples-leaf", "min-samples-split", "missing"),
    *("model", "monotone", "name", "node", "output", "outputs", "policy", "positive", "prefix", "previous", "row"),
    *("seed", "separator", "sheet", "table", "target", "task", "to", "trees", "types", "view", "weight"),
    *("max-rules", "min-rows", "prune", "regrow", "search", "special", "split", "suggest", "threshold", "why"),
    *("group", "holdout-after", "protected", "validate"),
}

# `import` is a keyword in Python, so these have no literal counterpart.
_PHRASES = {
    "`tree2code import FILE --positive CLASS -o NEW`": "`positive=` in `tree2code.convert` or `tree2code.load`",
    "Run `tree2code import FILE --data DATA -o NEW`": "Call `tree2code.load(FILE, data=DATA)`",
    "`import --data`": "`tree2code.load(..., data=...)`",
    "`import`": "`tree2code.load`",
}
_QUOTED = r"""'[^']*'|"[^"]*\""""
_WORDS = "cart|guided|classification|regression|last|lower|view|NA|inf|postgresql|mysql|spark|clickhouse"
_VALUE = rf"{_QUOTED}|%\S*[A-Za-z]|-?[0-9]+|[.,](?!\S)|(?:{_WORDS})\b"
_MENTION = re.compile(
    rf"(?<!\w)(?:{_QUOTED})"  # users' text, which stays as it is
    rf"|`tree2code (?P<command>[a-z]+)`"
    rf"|(?<![^ (])--(?P<option>[a-z]+(?:-[a-z]+)*)(?: (?P<value>{_VALUE}))?"
)


def respell(message: str) -> str:
    """Return the message with the options and commands that it names spelled as the caller spells them."""
    if is_command.get():
        return message
    for phrase, in_python in _PHRASES.items():
        message = message.replace(phrase, in_python)
    return _MENTION.sub(_in_python, message)


def _in_python(mention: re.Match[str]) -> str:
    command, option, value = mention["command"], mention["option"], mention["value"]
    if command:
        return f"`tree2code.{command}`"
    if option not in OPTIONS:
        return mention[0]
    keyword = option.replace("-", "_")
    if option in SWITCHES:
        return f"`{keyword}=True`"
    if value is None:
        return f"`{keyword}=`"
    return f"`{keyword}={value}`" if value[0] in "'\"" else f'`{keyword}="{value}"`'
