"""Parsing the options at the end of a MySQL URL, as in mysql://user@host/database?ssl=true&read_timeout=60.

PyMySQL needs each option in its own type: it would take the text "false" for true.
"""

from collections.abc import Callable
from typing import Any
from urllib.parse import parse_qsl

from tree2code.errors import Tree2CodeError, nearest_hint

_TRUE_WORDS = ("true", "1", "yes", "on", "required")
_FALSE_WORDS = ("false", "0", "no", "off", "none")


def _parse_flag(name: str, text: str) -> bool:
    if text.lower() not in (*_TRUE_WORDS, *_FALSE_WORDS):
        raise Tree2CodeError(f"In the database URL, {name} is {text!r}. Give true or false.")
    return text.lower() in _TRUE_WORDS


def _parse_count(name: str, text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise Tree2CodeError(f"In the database URL, {name} is {text!r}. Give a whole number above 0.")
    return int(text)


def _keep_text(_name: str, text: str) -> str:
    return text


_PARSERS: dict[str, Callable[[str, str], Any]] = {
    **dict.fromkeys(("ssl", "ssl_disabled", "ssl_verify_cert", "ssl_verify_identity"), _parse_flag),
    **dict.fromkeys(("connect_timeout", "read_timeout", "write_timeout", "max_allowed_packet"), _parse_count),
    **dict.fromkeys(("ssl_ca", "ssl_cert", "ssl_key", "ssl_key_password", "password"), _keep_text),
    **dict.fromkeys(("unix_socket", "bind_address", "read_default_file", "read_default_group"), _keep_text),
    **dict.fromkeys(("charset", "collation", "sql_mode", "program_name"), _keep_text),
}


def mysql_options(query: str) -> dict[str, Any]:
    """Return the keyword arguments of `pymysql.connect` for the part of a URL after its question mark."""
    options: dict[str, Any] = {}
    for name, text in parse_qsl(query, keep_blank_values=True):
        if name not in _PARSERS:
            raise Tree2CodeError(f"A MySQL URL has no option {name!r}. {nearest_hint(name, _PARSERS)}")
        options[name] = _PARSERS[name](name, text)
    if "ssl" in options:
        wants_ssl = options.pop("ssl")
        options.setdefault("ssl_disabled", not wants_ssl)
        if options["ssl_disabled"] == wants_ssl:
            raise Tree2CodeError("In the database URL, ssl and ssl_disabled contradict each other. Give one.")
        if wants_ssl:
            # PyMySQL requires TLS once `ssl` holds any setting. This one leaves it to other options to check the host.
            options["ssl"] = {"check_hostname": False}
    return options
