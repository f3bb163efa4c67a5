"""The `simulate` command, which compares strategies on tables whose outcomes are all known."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Group, Parameter, Token

from labeler.cli.options import (
    DEFAULT_FILE_FLAGS,
    DEFAULT_ROLE_FLAGS,
    FileFlags,
    JsonOption,
    RoleFlags,
)
from labeler.cli.output import get_terminal_width, print_json, print_result, show_progress_bar
from labeler.errors import LabelerError
from labeler.options import STRATEGY_CHOICES_HELP

STRATEGY_HELP = (
    f"What to replay: random, margin, {STRATEGY_CHOICES_HELP}. Repeat it for several. By default, all."
)
NOISE_OPTION_GROUP = Group("Noise and failures", sort_key=1)


def _parse_percentage(type_hint: object, tokens: Sequence[Token]) -> float:
    """Return the number in `tokens`, in percent. A trailing `%` is optional."""
    token = tokens[0]
    try:
        return float(token.value.removesuffix("%"))
    except ValueError:
        raise LabelerError(
            f"'{token.value}' is not a valid percentage; write it as in {token.keyword} 15%."
        ) from None


Percentage = Annotated[
    float, Parameter(converter=_parse_percentage, group=NOISE_OPTION_GROUP, show_default=False)
]


def simulate(
    *tables: Annotated[Path, Parameter(name="table", required=True)],
    strategy: Annotated[tuple[str, ...], Parameter(help=STRATEGY_HELP, show_default=False)] = (),
    budget: Annotated[tuple[int, ...], Parameter(show_default=False)] = (),
    repeats: int = 20,
    seed: int = 1,
    holdout: bool = False,
    batch: int = 1,
    noise: Percentage = 0.0,
    crash: Percentage = 0.0,
    crash_as: Annotated[
        Literal["failed", "infeasible", "penalty"], Parameter(group=NOISE_OPTION_GROUP)
    ] = "failed",
    flaky: Percentage = 0.0,
    one_goal: Annotated[bool, Parameter(group=NOISE_OPTION_GROUP)] = False,
    workers: int | None = None,
    as_json: JsonOption = False,
    columns: RoleFlags = DEFAULT_ROLE_FLAGS,
    file: FileFlags = DEFAULT_FILE_FLAGS,
) -> None:
    """Example: labeler simulate compressors.csv --strategy guided --strategy random --budget 30

    Parameters
    ----------
    tables
        Tables that have every outcome of every row.
    budget
        Labels for each study; repeat it for several. The default is 50.
    repeats
        Studies for each table, strategy and budget.
    seed
        The first repeat's seed. The others count up from it.
    holdout
        Study half of the rows, and score what was learnt on the other half.
    batch
        Rows asked at a time.
    noise
        A reading's deviation, in percent of the gap between the best and the mean.
    crash
        The percentage of the rows that never work. They lie in one region.
    crash_as
        How the study is told of a crash.
    flaky
        The percentage of the runs that go wrong at random.
    one_goal
        Tell the study each row's regret, in place of its goals.
    workers
        Processes to use. The default is one for each core.
    """
    from labeler import simulation

    with show_progress_bar() as report_progress:
        result = simulation.simulate(
            [simulation.load_table(table, columns.to_roles(), file.to_file_options()) for table in tables],
            strategy or None,
            budget or simulation.DEFAULT_BUDGET,
            repeats=repeats,
            seed=seed,
            holdout=holdout,
            batch=batch,
            noise=noise,
            crash=crash,
            crash_as=crash_as,
            flaky=flaky,
            one_goal=one_goal,
            workers=workers,
            progress=report_progress,
        )
    if as_json:
        print_json(result.as_json())
    else:
        print_result(simulation.describe(result, get_terminal_width()))
