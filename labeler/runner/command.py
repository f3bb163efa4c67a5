"""The labeller that runs a program on each row, never through a shell."""

import json
import re
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from labeler.errors import LabelerError
from labeler.parsing.column_names import find_column, find_similar_name
from labeler.runner.subprocesses import classify_abnormal_exit, run_supervised
from labeler.runner.supervisor import ProcessSpec
from labeler.runner.trials import TrialContext, TrialResult, parse_output_line, validate_timeout
from labeler.tables.cells import strip_type_suffix
from labeler.utils.formatting import format_list

if TYPE_CHECKING:
    from labeler.study.records import Question


@dataclass
class CommandLabeller:
    """A `Labeller` that runs `arguments`, in which `{column}` and `{row}` are replaced by a row's values.

    The program also gets the inputs as JSON on standard input, and the row number in `LABELER_ROW`.
    """

    arguments: Sequence[str]
    timeout: float | None = None
    can_run_inline: ClassVar[bool] = False
    infeasible_hint: ClassVar[str] = 'print {"infeasible": true}'

    def validate(self, columns: list[str], *, is_local: bool) -> None:
        """Raise if `timeout` is invalid, the program is missing, or a placeholder is unknown or unsafe."""
        validate_timeout(self.timeout)
        if not self.arguments:
            raise LabelerError(
                "No command was given; put it after --, as in `labeler run STUDY -- ./measure`."
            )
        program = self.arguments[0]
        if is_local and "{" not in program and not shutil.which(program):
            raise LabelerError(
                f"There is no program '{program}' to run; check its name and that it is executable, "
                "and give each argument as a word of its own."
            )
        is_batch_file = sys.platform == "win32" and program.lower().endswith((".bat", ".cmd"))
        if (
            is_batch_file
            and columns
            and any(map(_compile_placeholder_pattern(columns).search, self.arguments))
        ):
            raise LabelerError(
                f"Windows runs {program} through a shell, which would obey a cell as a command; "
                "name the program itself, or read the row from standard input."
            )
        for argument in self.arguments:
            if placeholder := _find_unknown_placeholder(argument, [*columns, "row"]):
                choices = format_list((f"{{{name}}}" for name in columns), "or")
                raise LabelerError(f"The command has {{{placeholder}}}, which is no input; use {choices}.")

    def __call__(self, question: Question, context: TrialContext) -> TrialResult:
        """Run the program on the row of `question`, and parse its last line of output."""
        cells = {"row": str(question.row)} | question.written
        for name, value in question.inputs.items():
            if not isinstance(value, str):
                cells[name] = strip_type_suffix(cells[name] or "")
        pattern = _compile_placeholder_pattern(list(cells))
        spec = ProcessSpec(
            arguments=[
                pattern.sub(lambda match: cells[match[1]] or "", argument) for argument in self.arguments
            ],
            stdin=(json.dumps(question.inputs) + "\n").encode(),
            environment={"LABELER_ROW": str(question.row)},
            timeout=self.timeout,
        )
        process_exit = run_supervised(spec, context)
        return classify_abnormal_exit(process_exit, self.timeout) or parse_output_line(
            process_exit["stdout_line"]
        )


def _compile_placeholder_pattern(names: list[str]) -> re.Pattern[str]:
    """Return a pattern that matches `{name}` for each of `names`, but not the shell variable `${name}`."""
    return re.compile(rf"(?<!\$)\{{({'|'.join(map(re.escape, names))})\}}")


def _find_unknown_placeholder(argument: str, names: list[str]) -> str | None:
    """Return the first braced name in `argument` that seems to be a placeholder but is not in `names`.

    Other braces are accepted, since they may belong to an inline script.
    """
    is_single_placeholder = re.fullmatch(r"(?:--?[\w-]+=?)?\{[\w-]+\}", argument)
    is_script = " " in argument
    remainder = _compile_placeholder_pattern(names).sub(" ", argument)
    braced_names: list[str] = re.findall(r"(?<!\$)\{([^{}]+)\}", remainder)
    for name in braced_names:
        if is_single_placeholder or find_column(name, names):
            return name
        if not is_script and find_similar_name(name, names):
            return name
    return None
