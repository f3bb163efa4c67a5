"""The commands that write a file: `export`, `predict` and `report`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from labeler.cli.options import DEFAULT_FILE_FLAGS, FileFlags, ForceOption, ReaderOption, StudyArgument
from labeler.cli.output import print_message, print_result
from labeler.cli.study_loading import load_table_file, open_study
from labeler.presentation.entries import describe_hidden_labels
from labeler.utils.formatting import format_count

OutputTableOption = Annotated[Path, Parameter(help="The file to write: .csv, .tsv, .xlsx or .parquet.")]


def export(
    study: StudyArgument,
    /,
    *,
    out: OutputTableOption,
    authors: Annotated[bool, Parameter(help="Add a column for each author's answers.")] = False,
    background: Annotated[bool, Parameter(help="Write the background rows instead.")] = False,
    force: ForceOption = False,
    by: ReaderOption = None,
) -> None:
    """Example: `labeler export cakes.labels.db --out results.xlsx`"""
    with open_study(study, by) as opened_study:
        if background:
            frame = opened_study.background(out, overwrite=force)
            print_result(f"Wrote {format_count(frame.height, 'background row')} to {out}.")
            return
        frame = opened_study.export(out, authors=authors, overwrite=force)
        print_result(f"Wrote {format_count(frame.height, 'row')} to {out}.")
        if note := describe_hidden_labels(opened_study.status()):
            print_message(note)


def predict(
    study: StudyArgument,
    table: Annotated[Path, Parameter(help="A table with the study's input columns.")],
    /,
    *,
    out: OutputTableOption,
    distinct: Annotated[bool, Parameter(help="Take a symbol close to the study's as a new one.")] = False,
    force: ForceOption = False,
    by: ReaderOption = None,
    file: FileFlags = DEFAULT_FILE_FLAGS,
) -> None:
    """Example: `labeler predict cakes.labels.db ideas.csv --out guesses.csv`"""
    with open_study(study, by) as opened_study:
        frame = opened_study.predict(load_table_file(table, file), out, distinct=distinct, overwrite=force)
        print_result(f"Wrote predictions for {format_count(frame.height, 'row')} to {out}.")


def report(
    study: StudyArgument,
    /,
    *,
    out: Annotated[Path, Parameter(help="The .html file to write.")],
    force: ForceOption = False,
    by: ReaderOption = None,
) -> None:
    """Example: `labeler report cakes.labels.db --out cakes.html`"""
    with open_study(study, by) as opened_study:
        opened_study.report(out, overwrite=force)
        print_result(f"Wrote {out}.")
