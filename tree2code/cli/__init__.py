"""The commands: arguments in, printing out.

Exit status: 0 fine; 1 a finding; 2 bad input, or something that was asked for could not run.
"""

import atexit
import gc
import io
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import click

from tree2code import api
from tree2code.cli.commands import IN_ORDER_OF_USE
from tree2code.cli.printing import COULD_NOT_RUN, NoticePrinter

_INTERRUPTED = 130  # the exit status that shells give
_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


class _Commands(click.Group):
    """Lists the commands in the order of use, and turns every expected error into one line."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with _interruptible(), _as_command():
                return super().invoke(ctx)
        except api.Tree2CodeError as error:
            _fail(str(error))
        except click.UsageError as error:
            _fail(f"{error.format_message()} See `{(error.ctx or ctx).command_path} --help`.")
        except BrokenPipeError:  # the reader, such as `head`, has all that it wants
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return None
        except OSError as error:
            _fail(str(api.file_error(error)))
        except MemoryError:
            _fail("Out of memory. Use fewer rows or columns, or a smaller model.")
        except KeyboardInterrupt:
            _fail("Interrupted. Earlier output is unchanged.", _INTERRUPTED)


@contextmanager
def _as_command() -> Iterator[None]:
    """Make the API spell options as the commands do, print its notices, and show progress on a terminal."""
    printer = NoticePrinter()
    caller = api.is_command.set(True)
    progress = api.show_progress.set(sys.stderr.isatty())
    api.logger.addHandler(printer)
    api.logger.propagate = False  # an imported library may have given the root logger a handler
    try:
        yield
    finally:
        api.logger.propagate = True
        api.logger.removeHandler(printer)
        api.show_progress.reset(progress)
        api.is_command.reset(caller)


@contextmanager
def _interruptible() -> Iterator[None]:
    """Make any request to stop a KeyboardInterrupt, so that drafts and temporary copies are removed."""
    interrupted = False

    def interrupt(_number: int, _frame: object) -> NoReturn:
        nonlocal interrupted
        interrupted = True
        for number in earlier_handlers:  # a second request must not cut the tidying short
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    earlier_handlers: dict[int, Any] = {}
    if threading.current_thread() is threading.main_thread():
        for number in _STOP_SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN:  # as it is under nohup
                earlier_handlers[number] = signal.signal(number, interrupt)
    try:
        yield
    except Exception as error:
        if interrupted:  # DuckDB reports an interruption as an error of its own
            raise KeyboardInterrupt from error
        raise
    finally:
        for number, handler in earlier_handlers.items():
            signal.signal(number, handler)


def _fail(message: str, status: int = COULD_NOT_RUN) -> NoReturn:
    click.echo(f"Error: {' '.join(message.splitlines())}", err=True)
    sys.exit(status)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="tree2code", prog_name="tree2code")
def main() -> None:
    """Compile decision trees to verified C, Python, SQL and rule text.

    \b
    Example:
      tree2code build loans.csv --target defaulted -o out
    """
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


for command in IN_ORDER_OF_USE:
    main.add_command(command)

# Collecting the garbage of a process that is ending would take a tenth of a short command's time.
atexit.register(gc.freeze)
