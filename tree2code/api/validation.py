"""Checks the options of a public function against its type annotations, before the function runs."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from datetime import date
from functools import wraps
from typing import Annotated, Any, ParamSpec, TypeVar, get_args, get_origin, get_type_hints

import msgspec
import numpy as np

from tree2code.api.options import NAMES_COLUMNS
from tree2code.caller import is_command
from tree2code.errors import Tree2CodeError, file_error, nearest_hint

_LONGEST_QUOTED = 60  # characters

Parameters = ParamSpec("Parameters")
Returned = TypeVar("Returned")


def checks_options(function: Callable[Parameters, Returned]) -> Callable[Parameters, Returned]:
    """Make a function refuse an unknown option, a wrong value or a file that cannot be used, by name.

    The function receives plain Python values, and no option that is None. Its `**options: Unpack[...]` are listed
    one by one in its signature, for `help` and for completion in a notebook.
    """
    signature = _with_each_option_listed(function)

    @wraps(function)
    def checked(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Returned:
        for name in kwargs:
            if name not in signature.parameters:
                raise Tree2CodeError(f"There is no option {name!r}. {nearest_hint(name, signature.parameters)}")
        arguments = {}
        for name, value in signature.bind(*args, **kwargs).arguments.items():
            parameter = signature.parameters[name]
            if value is not None:
                arguments[name] = _checked_value(parameter, value)
            elif parameter.default is parameter.empty:
                raise Tree2CodeError(f"`{name}` is None. Give it a value.")
        call: Callable[..., Returned] = function
        try:
            return call(**arguments)
        except BrokenPipeError:  # no fault: the reader has all that it wants
            raise
        except OSError as error:
            raise file_error(error) from error

    unannotated = [parameter.replace(annotation=parameter.empty) for parameter in signature.parameters.values()]
    vars(checked)["__signature__"] = signature.replace(parameters=unannotated)
    return checked


def _with_each_option_listed(function: Callable[..., Any]) -> inspect.Signature:
    signature = inspect.signature(function)
    *parameters, last = signature.parameters.values()
    if last.kind != last.VAR_KEYWORD:
        return signature
    [typed_dict] = get_args(last.annotation)
    for name, annotation in get_type_hints(typed_dict, include_extras=True).items():
        if name not in signature.parameters:
            parameters.append(inspect.Parameter(name, last.KEYWORD_ONLY, default=None, annotation=annotation))
    return signature.replace(parameters=parameters)


def _checked_value(parameter: inspect.Parameter, value: Any) -> Any:
    if get_origin(parameter.annotation) is not Annotated:  # a model, a table or a path, which is checked when opened
        return value
    allowed, *_, meta = get_args(parameter.annotation)
    plain = _as_plain_python(value)
    if meta.extra == NAMES_COLUMNS:
        plain = [_as_name(item) for item in plain] if isinstance(plain, list) else _as_name(plain)
    try:
        msgspec.convert(plain, allowed)
    except msgspec.ValidationError:
        option = "--" + parameter.name.replace("_", "-") if is_command.get() else f"`{parameter.name}=`"
        given = f"a {type(value).__name__}" if len(repr(value)) > _LONGEST_QUOTED else repr(value)
        raise Tree2CodeError(f"{option} takes {meta.description}, not {given}.") from None
    return plain


def _as_name(value: Any) -> Any:
    """Return a whole number as text, since pandas may label its columns 0, 1, 2."""
    return str(value) if type(value) is int else value


def _as_plain_python(value: Any) -> Any:
    """Return NumPy's numbers as Python's, and any collection, such as a frame's column index, as a list.

    A date becomes ISO text.
    """
    if isinstance(value, date | np.datetime64):
        return str(value)
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Mapping):
        return {_as_plain_python(key): _as_plain_python(item) for key, item in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return [_as_plain_python(item) for item in value]
    return value
