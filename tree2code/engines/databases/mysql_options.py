"""The options at the end of a MySQL URL, as the types that PyMySQL takes. To it, the text "false" is true."""

from collections.abc import Callable
from typing import Any
from urllib.parse import parse_qsl

from tree2code.errors import Tree2CodeError, nearest_hint

_TRUE, _FALSE = ("true", "1", "yes", "on", "required"), ("false", "0", "no", "off", "none")


def _flag(name: str, text: str) -> bool:
    if text.lower() not in (*_TRUE, *_FALSE):
        raise Tree2CodeError(f"In the database URL, {name} is {text!r}. Give true or false.")
    return text.lower() in _TRUE


def _count(name: str, text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise Tree2CodeError(f"In the database URL, {name} is {text!r}. Give a whole number above 0.")
    return int(text)


def _text(_: str, text: str) -> str:
    return text


_READERS: dict[str, Callable[[str, str], Any]] = {
    **dict.fromkeys(("ssl", "ssl_disabled", "ssl_verify_cert", "ssl_verify_identity"), _flag),
    **dict.fromkeys(("connect_timeout", "read_timeout", "write_timeout", "max_allowed_packet"), _count),
    **dict.fromkeys(("ssl_ca", "ssl_cert", "ssl_key", "ssl_key_password", "password"), _text),
    **dict.fromkeys(("unix_socket", "bind_address", "read_default_file", "read_default_group"), _text),
    **dict.fromkeys(("charset", "collation", "sql_mode", "program_name"), _text),
}


def mysql_options(query: str) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for name, text in parse_qsl(query, keep_blank_values=True):
        if name not in _READERS:
            raise Tree2CodeError(f"A MySQL URL has no option {name!r}. {nearest_hint(name, _READERS)}")
        options[name] = _READERS[name](name, text)
    if "ssl" in options:
        wanted = options.pop("ssl")
        if options.setdefault("ssl_disabled", not wanted) == wanted:
            raise Tree2CodeError("In the database URL, ssl and ssl_disabled contradict each other. Give one.")
        if wanted:
            # Any settings make TLS required. These leave the certificate to the options that ask for it.
            options["ssl"] = {"check_hostname": False}
    return options
