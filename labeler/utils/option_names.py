"""The names of options and commands in messages: flags on the command line, and arguments in Python."""

from collections.abc import Iterator
from contextlib import contextmanager

from labeler.utils.formatting import quote_for_shell

# The flags whose Python argument is not simply their name with underscores.
_ARGUMENT_BY_FLAG = {
    "force": "overwrite",
    "skip-line": "skip_lines",
    "keep-line": "keep_lines",
    "study": "path",
    "goal": "goals",
    "factor": "factors",
    "input": "inputs",
    "identifier": "identifiers",
}
# The flags whose Python argument is a list.
_LIST_FLAGS = {"goal", "factor", "input", "ignore", "symbolic", "identifier", "skip-line", "keep-line"}
_CALL_BY_COMMAND = {"label": "Study.open()", "init": "Study.create()", "run": "optimize()"}
# Not a context variable, because the screen and the runner format messages in other threads.
_is_command_line = False


@contextmanager
def use_command_line_names() -> Iterator[None]:
    """Make messages name flags and commands within the block, in every thread."""
    global _is_command_line
    was_command_line = _is_command_line
    _is_command_line = True
    try:
        yield
    finally:
        _is_command_line = was_command_line


def select_by_interface(command_line_text: str, python_text: str) -> str:
    """Return `command_line_text` within `use_command_line_names`, and `python_text` otherwise."""
    return command_line_text if _is_command_line else python_text


def format_option(flag: str, value: object = None) -> str:
    """Return `flag` and `value` as in `--decimal comma` or `decimal='comma'`.

    A `value` of True denotes a switch, and None names the option alone.
    """
    argument = _ARGUMENT_BY_FLAG.get(flag, flag.replace("-", "_"))
    if value is None or value is True:
        return select_by_interface(f"--{flag}", f"{argument}={value or ''}")
    python_value = [value] if flag in _LIST_FLAGS else value
    return select_by_interface(f"--{flag} {quote_for_shell(value)}", f"{argument}={python_value!r}")


def format_command(name: str) -> str:
    """Return the command `name` as it is typed in a shell or called in Python."""
    return select_by_interface(f"`labeler {name}`", _CALL_BY_COMMAND.get(name, f"{name}()"))
