"""The command line interface, which imports only the module of the command that is run.

This is the top layer: it may import every other package, and only `__main__` imports it.
"""

import inspect
import io
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from cyclopts import App, CycloptsError, Group, Parameter

from labeler.cli.arguments import normalize_arguments
from labeler.cli.output import discard_output, print_message
from labeler.errors import LabelerError
from labeler.redaction import redact_connection_passwords
from labeler.utils.option_names import use_command_line_names
from labeler.utils.signals import TERMINATION_SIGNALS, handle_signals

# The help group, module name and summary of each command, so that `labeler --help` imports no module.
COMMANDS = {
    "demo": ("Start here", "demo", "Try the whole job on a bundled example of each aim."),
    "label": ("Start here", "start", "Start a study or resume it, and answer its questions."),
    "status": ("Start here", "show", "Show where a study stands, and what it has found."),
    "report": (
        "Start here",
        "export",
        "Write the answer, tree, effects, plots and history as one HTML page.",
    ),
    "export": ("Start here", "export", "Write every row with its state, outcomes, notes and predictions."),
    "init": ("Set up", "start", "Create a table's study, and print how the table was read."),
    "peek": ("Set up", "peek", "Show how a table is read, with its first values. Nothing is created."),
    "examples": ("Set up", "examples", "Copy the example tables and their scripts to a folder."),
    "add": ("Set up", "change", "Add candidates, and measurements that were made outside the study."),
    "set": ("Set up", "change", "Change the budget, goals, classes or other settings. Every label is kept."),
    "copy": ("Set up", "copy", "Copy a whole study, to or from a PostgreSQL server or another file."),
    "ask": (
        "Answer without the screen",
        "answer",
        "Hand out the next rows to label. They stay open until they are answered.",
    ),
    "tell": (
        "Answer without the screen",
        "answer",
        "Record the outcomes of any row, or take a worksheet back.",
    ),
    "prefer": (
        "Answer without the screen",
        "answer",
        "Record which of two rows is better, in a comparing study.",
    ),
    "skip": (
        "Answer without the screen",
        "answer",
        "Put a row off until later, or for good. It costs nothing.",
    ),
    "run": ("Answer without the screen", "run", "Let a program give the answers."),
    "undo": ("Correct", "correct", "Take back your last answer, or a renaming of classes."),
    "void": ("Correct", "correct", "Set a label aside and give back its cost. It stays in the history."),
    "note": ("Correct", "correct", "Keep a remark with a row."),
    "release": ("Correct", "correct", "Close open questions unanswered, which frees their budget."),
    "tree": ("Look closer", "tree", "Print the tree that explains what makes a row good."),
    "effects": ("Look closer", "tree", "Show how much each input matters, and what was never tried."),
    "review": (
        "Look closer",
        "show",
        "List the least sure predictions or, when finding, the likeliest rows.",
    ),
    "agreement": ("Look closer", "show", "Show how far the authors agree, and the disputed rows."),
    "find": ("Look closer", "show", "Find rows, to read them or to label them with `tell`."),
    "history": ("Look closer", "show", "List every answer and correction, with who gave it and when."),
    "predict": ("Look closer", "export", "Predict the outcomes of another table's rows."),
    "cluster": ("Explore", "cluster", "Divide the rows into groups of similar ones, by their inputs alone."),
    "name": ("Explore", "change", "Name one of the study's groups."),
    "simulate": ("Explore", "simulate", "Replay strategies on labelled tables, and compare them."),
}
EXIT_SUCCESS = 0
EXIT_FAILURE = 1
EXIT_USAGE_ERROR = 2
EXIT_INTERRUPTED = 130


def build_app(command_name: str = "") -> App:
    """Return an app with only `command_name` or, if that is not in `COMMANDS`, a stub of every command."""
    app = App(
        name="labeler",
        help="Find the best row, classify every row or find the rare ones, with few labels.\n\n"
        "Try `labeler demo` first.",
        version=lambda: import_module("importlib.metadata").version("labeler"),
        default_parameter=Parameter(negative=(), show_default=False),
        print_error=False,
        exit_on_error=False,
        suppress_keyboard_interrupt=False,
        result_action="return_value",
    )
    app["--help"].group = app["--version"].group = Group("Options", sort_key=len(COMMANDS))
    if command_name in COMMANDS:
        _register_command(app, command_name)
    else:
        _register_command_stubs(app)
    return app


def _register_command(app: App, command_name: str) -> None:
    """Import the function for `command_name`, and add it to `app`."""
    _, module_name, summary = COMMANDS[command_name]
    namespace = vars(import_module(f"{__name__}.commands.{module_name}"))
    # A function has a trailing underscore if its name would shadow a builtin.
    function = namespace.get(command_name) or namespace[f"{command_name}_"]
    app.command(function, name=command_name, help=f"{summary}\n\n{inspect.getdoc(function)}")


def _register_command_stubs(app: App) -> None:
    """Add the name and summary of every command to `app`, for `labeler --help`."""
    group_titles = dict.fromkeys(title for title, _, _ in COMMANDS.values())
    groups_by_title = {title: Group(title, sort_key=index) for index, title in enumerate(group_titles)}
    for index, (name, (title, _, summary)) in enumerate(COMMANDS.items()):
        app.command(App(name=name, help=summary, group=groups_by_title[title], sort_key=index))


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command in `arguments`, which default to those of the process, and return the exit status."""
    arguments = sys.argv[1:] if arguments is None else list(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A character that the terminal cannot encode must not abort the output.
        sys.stdout.reconfigure(errors="replace")
    try:
        # Termination signals raise KeyboardInterrupt, so the command unwinds and removes its temporary files.
        with handle_signals(TERMINATION_SIGNALS, signal.default_int_handler), use_command_line_names():
            _execute_command(arguments)
    except CycloptsError as error:
        print_message(_format_usage_error(error, arguments))
        return EXIT_USAGE_ERROR
    except LabelerError as error:
        print_message(str(error))
        return EXIT_FAILURE
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    except BrokenPipeError:
        # The reader, such as `head`, has closed the pipe.
        discard_output(sys.stdout)
        return EXIT_FAILURE
    return EXIT_SUCCESS


def _execute_command(arguments: list[str]) -> None:
    """Normalize `arguments` for the command that they name, and run it."""
    command_name = arguments[0] if arguments else ""
    app = build_app(command_name)
    if command_name in COMMANDS:
        parameters = app[command_name].assemble_argument_collection(default_parameter=app.default_parameter)
        arguments = [command_name, *normalize_arguments(arguments[1:], parameters)]
    app(arguments)


def _format_usage_error(error: CycloptsError, arguments: list[str]) -> str:
    """Return the redacted message of `error`, with a pointer to the help of the command in `arguments`."""
    command = "labeler"
    if arguments and arguments[0] in COMMANDS:
        command += f" {arguments[0]}"
    message = redact_connection_passwords(str(error).strip())
    if command == "labeler run" and "--" not in arguments:
        message += " Put -- before your program."
    return f"{message} See `{command} --help`."
