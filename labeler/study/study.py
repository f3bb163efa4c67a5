"""`Study`: the facade that programs, the commands and the terminal app all use.

Modules that need polars or the models are imported inside the methods, so that resuming a study is fast.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack

from labeler.core.strategies.strategy import Strategy
from labeler.errors import LabelerError
from labeler.options import (
    FileKeywords,
    GoalSpecs,
    Names,
    PathName,
    Plan,
    StudyKeywords,
    parse_file_options,
    parse_roles,
    to_name_tuple,
)
from labeler.storage import require_unused_location
from labeler.storage.location import LocationLike, StudyLocation, parse_location
from labeler.study.changes import change_requests
from labeler.study.creation import existing_studies, resume_validation
from labeler.study.labels import corrections, recording
from labeler.study.questions import issuing, question_requests
from labeler.study.questions.issuing import BatchRequest
from labeler.study.questions.open_questions import explain_no_question
from labeler.study.records import (
    HistoryEntry,
    Question,
    RowPrediction,
    RowResult,
    StudyProgress,
    StudyStatus,
    TableImportSummary,
    WorksheetImportSummary,
)
from labeler.study.results import lookups, row_predictions
from labeler.study.results.agreement import Agreement, compute_agreement
from labeler.study.results.groups import StudyGroups
from labeler.study.results.study_results import StudyResults
from labeler.study.sessions.author_view import AuthorView, get_author_view
from labeler.study.sessions.session import Session, get_login_name
from labeler.study.settings import Settings
from labeler.tables.columns import FileOptions, Roles
from labeler.utils.option_names import format_command

if TYPE_CHECKING:
    import polars as pl

    from labeler.clustering import Grouping
    from labeler.core.arrays import FloatArray
    from labeler.explanation import Effects, Explanation
    from labeler.runner import RunSummary
    from labeler.search_space.candidates import Candidates
    from labeler.search_space.factors.factors import Factors, FactorsInput


class Study:
    """A set of candidate rows, a budget of labels to spend on them, and the answers so far.

    Get one from `Study.create` or `Study.open`, and alternate `ask` with `tell`:

        with Study.create("cakes.labels.db", "cakes.csv", ["taste:max"], budget=20) as study:
            while questions := study.ask():
                question = questions[0]
                study.tell(question.row, {"taste": bake(question.inputs)})
            print(study.best())

    Rows are identified by number, from 1. Every answer is committed before the call that records it returns.
    Invalid arguments raise `LabelerError`.

    `by` names the author of an action. It defaults to the name that the study was opened with, or else to the
    login name.
    """

    # Creating, opening and closing

    def __init__(self, session: Session, by: str | None = None) -> None:
        self.author = by or get_login_name()
        self._session = session
        self._groups = StudyGroups(session)
        self._cached_results: StudyResults | None = None

    @classmethod
    def create(
        cls,
        path: LocationLike | None,
        table: object,
        goals: GoalSpecs = (),
        **keywords: Unpack[StudyKeywords],
    ) -> Self:
        """Create a study of `table`, which is a file's path, a polars or pandas frame, or `Factors`.

        `path` is a new file or a postgresql:// address, or None to keep the study in memory. `goals` are the
        outcomes to measure, such as `["yield:max", "cost:min"]`. `keywords` are the options of `labeler
        init`, such as `budget=30` or `ignore=["id"]`; `labeler.options.StudyKeywords` lists them.
        """
        from labeler.study.creation.study_draft import StudyDraft, create_study

        # Rebind `path` first, so that a traceback that prints locals cannot show a password.
        path = None if path is None else parse_location(path)
        roles = parse_roles(goals, keywords)
        plan = Plan.from_options(keywords)
        author = keywords.get("by")
        if path:
            require_unused_location(path)
        draft = StudyDraft.from_source(table, roles, parse_file_options(keywords))
        session = create_study(path, draft, plan, author)
        session.register_strategy(keywords.get("strategy") or plan.strategy)
        return cls(session, author)

    @classmethod
    def open(cls, path: LocationLike, *, strategy: Strategy | None = None, by: str | None = None) -> Self:
        """Open the existing study at `path`, which is a file or a postgresql:// address.

        A study stores only the name of its strategy, so a custom `strategy` object must be passed again.
        """
        path = parse_location(path)
        return cls(existing_studies.open_session(path, strategy), by)

    def validate_resume_arguments(
        self, table: Path | None, plan: Mapping[str, object], roles: Roles, options: FileOptions
    ) -> None:
        """Raise `LabelerError` if the `plan` options, `roles` or `table` differ from the study's own.

        `table` is read with `options`, and is not checked if it is None.
        """
        with self._session.begin_read():
            resume_validation.validate_resume_options(self._session, plan, roles)
            if table is not None:
                resume_validation.validate_resume_table(self._session, table, options)

    def copy(self, path: LocationLike) -> None:
        """Copy the whole study, with its history, to the new file or server address `path`."""
        path = parse_location(path)
        existing_studies.copy_study(self._session, path)

    def close(self) -> None:
        """Close the study's database connection. Leaving a `with` block does the same."""
        self._session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    # Properties

    @property
    def path(self) -> StudyLocation | None:
        """The study's file or server address, or None if it is in memory."""
        return self._session.store.location

    @property
    def settings(self) -> Settings:
        """The plan, columns and goals, without any class that would reveal an answer hidden from you."""
        with self._session.begin_read():
            return self._get_view().settings

    @property
    def spent(self) -> int:
        """The number of labels that have been charged to the budget."""
        with self._session.begin_read():
            return self._session.state.spent_budget

    @property
    def factors(self) -> Factors | None:
        """The current factors, or None for a study of a table."""
        with self._session.begin_read():
            return self._session.table.factors if self._session.settings.factor_texts else None

    @property
    def candidates(self) -> Candidates:
        """The study's own copy of the candidate rows."""
        with self._session.begin_read():
            return self._session.table.candidates

    # Asking

    def ask(
        self,
        n: int = 1,
        *,
        where: str | None = None,
        same: Names = (),
        check: bool = False,
        by: str | None = None,
    ) -> list[Question]:
        """Return your open questions, after issuing new ones to bring their number up to `n`.

        The list is empty when the budget or the rows have run out; `why_no_question` gives the reason.

        All the questions meet the condition `where`, such as `"temp<100"`, and have equal values in the
        inputs that `same` names. With `check`, `n` further rows are drawn at random to test the predicted
        classes.
        """
        return issuing.issue_questions(self._session, self._build_batch_request(n, where, same, check, by))

    def claim_questions(
        self, n: int, claimant: str, is_gone: Callable[[str], bool], *, by: str | None = None
    ) -> list[Question]:
        """Return up to `n` questions as `ask` does, reserved for the process `claimant`.

        Another claimant's questions are taken over only if `is_gone` returns True for that claimant.
        """
        batch = BatchRequest(by or self.author, n, claimant=claimant)
        return issuing.claim_questions(self._session, batch, is_gone)

    def build_question_for_row(self, row: int, *, by: str | None = None) -> Question:
        """Return the question about a `row` of your own choice. Nothing is recorded until you answer it."""

        def list_opponents() -> list[int]:
            results = self._get_results()
            return [*results.ranking, *results.candidates.row_numbers[:2].tolist()]

        with self._session.begin_read():
            return question_requests.build_manual_question(
                self._session, row, by or self.author, list_opponents
            )

    def why_no_question(self) -> str:
        """Return a sentence that says why `ask` returned no question."""
        with self._session.begin_read():
            return explain_no_question(self._get_view())

    def release(self, row: int | None = None, *, holder: str | None = None, by: str | None = None) -> int:
        """Close open questions unanswered, which frees their budget, and return their number.

        They are the questions about `row`, or else those of the author `holder`, or else your own.
        """
        author = by or self.author
        return question_requests.release_matching_questions(self._session, row, holder or author, author)

    # Answering

    def tell(
        self,
        row: int | None,
        outcomes: Mapping[str, object] | None = None,
        *,
        inputs: Mapping[str, object] | None = None,
        extras: Mapping[str, object] | None = None,
        fix: bool = False,
        again: bool = False,
        settle: bool = False,
        failed: bool = False,
        infeasible: bool = False,
        entry: int | None = None,
        note: str = "",
        diagnostic: str = "",
        timeout: float | None = None,
        by: str | None = None,
    ) -> HistoryEntry:
        """Record the `outcomes` of `row` by goal name, and return the new history entry.

        In place of outcomes, `failed` records that the run went wrong, and `infeasible` that the row cannot
        work. With `infeasible`, `timeout` is the time limit in seconds that the row exceeded.

        A row that is already answered accepts another answer only with one of these: `fix` corrects its
        latest label, or the history entry `entry`; `again` adds a replicate; `settle` decides a dispute.

        `inputs` are the values that were actually used, if they differ from the row's. The answer then goes
        to the row with those values, and if every input is given, `row` may be None. `extras` are stored as
        additional columns. `diagnostic` is a program's error output; it may hold secrets, so only the history
        shows it.
        """
        request = recording.AnswerRequest(
            row=row,
            outcomes=outcomes,
            inputs=inputs,
            extras=extras,
            fix=fix,
            again=again,
            settle=settle,
            failed=failed,
            infeasible=infeasible,
            entry_id=entry,
            timeout_seconds=timeout,
        )
        metadata = recording.build_metadata(by or self.author, note, diagnostic)
        return recording.record_answer(self._session, request, metadata)

    def prefer(
        self,
        better: int,
        worse: int,
        *,
        tie: bool = False,
        unsure: bool = False,
        fix: bool = False,
        entry: int | None = None,
        note: str = "",
        by: str | None = None,
    ) -> HistoryEntry:
        """Record that the row `better` beats the row `worse`, in a comparing study.

        `tie` records that they are equally good, and `unsure` that you cannot decide. `fix` corrects an
        earlier comparison of the pair, which `entry` may identify in the history.
        """
        metadata = recording.build_metadata(by or self.author, note)
        return recording.record_preference(
            self._session, better, worse, metadata, tie=tie, unsure=unsure, fix=fix, entry_id=entry
        )

    def skip(
        self,
        row: int | None = None,
        *,
        never: bool = False,
        where: str | None = None,
        note: str = "",
        by: str | None = None,
    ) -> HistoryEntry:
        """Defer `row` or, with `never`, exclude it permanently. Neither costs a label.

        `skip(where=condition, never=True)` excludes every row that meets the condition.
        """
        metadata = recording.build_metadata(by or self.author, note)
        return question_requests.record_skip(self._session, row, where, metadata, never=never)

    def note(self, row: int, text: str, *, by: str | None = None) -> HistoryEntry:
        """Attach the note `text` to `row`."""
        return recording.record_note(self._session, row, recording.build_metadata(by or self.author, text))

    def record_and_advance[Result](
        self, answer: Callable[[], HistoryEntry], follow_up: Callable[[], Result]
    ) -> tuple[HistoryEntry, Result]:
        """Call `answer` and then `follow_up` in one commit, and return both results.

        One commit halves the wait on a slow disk. The answer is saved even if `follow_up` raises an error,
        unless that is a `StorageError`.
        """
        return recording.commit_with_follow_up(self._session, answer, follow_up)

    def optimize(
        self,
        function: Callable[[dict[str, Any]], object],
        *,
        workers: int | None = None,
        scheduler: str | None = None,
        timeout: float | None = None,
        time_limit: float | str | None = None,
        callback: Callable[[HistoryEntry], object] | None = None,
        by: str | None = None,
    ) -> RunSummary:
        """Spend the budget on calls of `function(inputs)`, and return a summary of the run.

        `function` returns the outcomes by name, in goal order, or as one number. `workers` is the number of
        concurrent calls, which run in threads or on the Dask cluster at `scheduler`.

        `timeout` limits one call, in seconds. `time_limit` limits the whole run, in seconds or as text such
        as `"2h"`. `callback` receives each history entry once it is saved, and returns True to stop the run.
        """
        from labeler.runner import FunctionLabeller, run_trials

        return run_trials(
            self,
            FunctionLabeller(function, timeout),
            workers=workers,
            scheduler=scheduler,
            time_limit=time_limit,
            callback=callback,
            by=by,
        )

    # Correcting

    def undo(self, *, by: str | None = None) -> HistoryEntry:
        """Undo your last answer or renaming of classes. An undone answer's question is asked again next."""
        return recording.record_undo(self._session, by or self.author)

    def void(
        self, row: int, *, entry: int | None = None, note: str = "", by: str | None = None
    ) -> HistoryEntry:
        """Void the latest label of `row`, or the history entry `entry`, and refund its cost.

        The label no longer counts, but stays in the history.
        """
        metadata = recording.build_metadata(by or self.author, note)
        return recording.record_void(self._session, row, entry, metadata)

    def retry_timed_out(self, timeout: float | None, *, by: str | None = None) -> list[int]:
        """Reopen and refund the rows that timed out under a limit shorter than `timeout` seconds.

        Return their row numbers. A `timeout` of None means no limit.
        """
        with self._session.begin_write():
            return corrections.retry_timed_out(self._session, timeout, by or self.author)

    # Worksheets

    def write_sheet(
        self,
        path: PathName,
        n: int = 1,
        *,
        where: str | None = None,
        same: Names = (),
        check: bool = False,
        overwrite: bool = False,
        by: str | None = None,
    ) -> list[Question]:
        """Return questions as `ask` does, and write them to the worksheet `path`, for `read_sheet` to import.

        If the file cannot be written, no question is issued. `overwrite` allows replacing an existing file.
        """
        from labeler.study.worksheets.worksheet_files import write_worksheet

        batch = self._build_batch_request(n, where, same, check, by)
        return write_worksheet(self._session, batch, path, include_wells=bool(same), overwrite=overwrite)

    def read_sheet(
        self,
        sheet_file: object,
        *,
        fix: bool = False,
        again: bool = False,
        by: str | None = None,
        **keywords: Unpack[FileKeywords],
    ) -> WorksheetImportSummary:
        """Record the answers in the worksheet `sheet_file`: all of them or, on an error, none.

        By default, their author is the one that the worksheet was written for. A value that differs from the
        recorded one is a correction with `fix`, or a replicate with `again`. `keywords` control how the file
        is read, as in `create`.
        """
        from labeler.study.worksheets.worksheet_files import import_worksheet

        return import_worksheet(
            self._session, sheet_file, keywords, default_author=self.author, author=by, fix=fix, again=again
        )

    # Changing the study

    def add(
        self,
        table: object,
        *,
        inputs: Iterable[str] = (),
        ignore: Iterable[str] = (),
        distinct: bool = False,
        background: bool = False,
        by: str | None = None,
        **keywords: Unpack[FileKeywords],
    ) -> TableImportSummary:
        """Append the new rows of `table`, a file or a data frame, and record its outcomes as prior labels.

        A column that the study lacks must be named in `inputs` or in `ignore`. `distinct` accepts a value
        that resembles an existing one, such as CO beside Co, as a new value. With `background`, the rows only
        train the model, and are never asked or ranked. `keywords` control how the file is read, as in
        `create`.
        """
        new_table = change_requests.load_table_argument(table, keywords)
        roles = parse_roles((), {"inputs": inputs, "ignore": ignore})
        return change_requests.append_table(
            self._session, new_table, roles, by or self.author, distinct=distinct, background=background
        )

    def set(
        self,
        *,
        budget: int | None = None,
        strategy: str | Strategy | None = None,
        goals: GoalSpecs | None = None,
        classes: Iterable[str] = (),
        rename: Mapping[str, str] | None = None,
        search: str | None = None,
        overlap: float | str | None = None,
        instructions: PathName | None = None,
        factors: FactorsInput | Factors = (),
        mix: Names = (),
        forbid: Names = (),
        allow: Names = (),
        so_far: Mapping[str, object] | None = None,
        by: str | None = None,
    ) -> str:
        """Change the settings that are passed, and return a summary of the changes. Every label is kept.

        `budget` is the new total, and `goals` replaces all the goals. `strategy`, `search`, `overlap` and
        `instructions` are as in `create`.

        `classes` are added. `rename` maps old class names to new ones and applies them simultaneously;
        classes that end up with the same name are merged.

        `factors` are added, or replace the factors of the same names, and `so_far` gives the value that each
        new factor had in the existing rows. `mix` and `forbid` add rules, and `allow` removes a rule.
        """
        request = change_requests.ChangeRequest(
            plan_options={
                "budget": budget,
                "search": search,
                "overlap": overlap,
                "instructions": instructions,
            },
            strategy=strategy,
            goals=goals,
            new_classes=list(to_name_tuple(classes)),
            class_renames=rename,
            factors=factors,
            mix=mix,
            forbid=forbid,
            allow=allow,
            so_far=so_far or {},
        )
        return change_requests.apply_change_request(self._session, request, by or self.author)

    # Results

    def status(self) -> StudyStatus:
        """Return the study's current state and findings, as `labeler status` shows them."""
        with self._session.begin_read():
            return self._get_results().build_status()

    def progress(self) -> StudyProgress:
        """Return the study's progress toward its aim. This may fit the model."""
        with self._session.begin_read():
            return self._get_results().progress

    def best(self) -> RowResult | None:
        """Return the best row, or None before the first label or if the study's aim has no best row."""
        with self._session.begin_read():
            return self._get_results().get_best_result()

    def ranking(self, n: int | None = None) -> list[RowResult]:
        """Return the labelled rows, best first: all of them, or the first `n`."""
        with self._session.begin_read():
            results = self._get_results()
            return [results.get_result(row) for row in results.ranking[:n]]

    def non_dominated(self, n: int | None = None) -> list[RowResult]:
        """Return the Pareto front, best first: all of it, or the first `n` rows.

        These are the rows that no other row beats on one goal without losing on another.
        """
        with self._session.begin_read():
            results = self._get_results()
            return [results.get_result(row) for row in results.pareto_front[:n]]

    def get_class_counts(self) -> dict[str, int]:
        """Return the number of labelled rows in each class, most frequent first, without fitting a model."""
        with self._session.begin_read():
            if not any(goal.is_nominal for goal in self._session.settings.goals):
                return {}
            return self._get_results().class_counts

    def review(self, n: int = 20) -> list[RowPrediction]:
        """Return the `n` least certain predictions or, when finding, the likeliest unlabelled rows."""
        with self._session.begin_read():
            return row_predictions.select_predictions_to_review(self._get_results(), n)

    def confidences(self, goal: str, n: int = 1000) -> list[float]:
        """Return the confidence in the predicted `goal` of `n` sampled unlabelled rows, lowest first."""
        with self._session.begin_read():
            results = self._get_results()
            return row_predictions.sample_confidences(results, self._session.settings.get_goal(goal).name, n)

    def agreement(self) -> Agreement:
        """Return the agreement between authors, the disputed rows, and the labels that the model suspects."""
        with self._session.begin_read():
            return compute_agreement(self._get_results())

    def tree(self, target: str | None = None) -> Explanation:
        """Return a tree of the labelled rows that explains what makes a row good, or the column `target`."""
        with self._session.begin_read():
            results = self._get_results()
            return results.explain(target) if target else results.explanation

    def effects(self) -> Effects:
        """Return how much each input matters, how each of its values performed, and what was never tried."""
        with self._session.begin_read():
            return self._get_results().effects

    # Looking up rows and history

    def result(self, row: int) -> RowResult:
        """Return the inputs, state and outcomes of `row`, whether or not it is labelled."""
        with self._session.begin_read():
            return self._get_results().get_result(self._session.resolve_row(row))

    def find(self, text: str, limit: int = 20) -> list[RowResult]:
        """Return up to `limit` rows that match `text`: a row number, words, or `column=value` terms."""
        with self._session.begin_read():
            return lookups.find_row_results(self._get_results(), text, limit)

    def why_not_found(self, text: str) -> str:
        """Return a sentence that says why `find(text)` returned no row."""
        return lookups.explain_empty_search(self.candidates, text)

    def history(self, last: int | None = None) -> list[HistoryEntry]:
        """Return the answers and changes, oldest first: all of them, or only the `last` ones."""
        with self._session.begin_read():
            return self._get_view().get_history(last)

    def get_label_outcomes(self, entry: int) -> dict[str, float | str]:
        """Return the outcomes of the history entry `entry`, after its corrections.

        Raise `LabelerError` if the entry no longer counts, or is hidden from you.
        """
        with self._session.begin_read():
            return lookups.get_entry_outcomes(self._session, entry, self.author)

    def get_known_outcomes(self, row: int) -> dict[str, float | str]:
        """Return the outcomes of `row` that were known in advance, such as its price."""
        with self._session.begin_read():
            row = self._session.resolve_row(row)
            return self._get_view().get_known_outcomes(row)

    def reveal(self, row: int) -> dict[str, float | str]:
        """Return the outcomes that the table of a practice study holds for `row`. Nothing is recorded."""
        with self._session.begin_read():
            return lookups.get_practice_outcomes(self._session, row)

    # Groups

    def cluster(self, method: str = "poles", k: int | None = None, **settings: Any) -> Grouping:
        """Cluster the rows by their inputs, save the groups in the study, and return them.

        `method`, `k` and `settings` are as in `labeler.cluster`. The seed defaults to the study's.
        """
        from labeler.clustering import cluster

        if not self.settings.row_count:
            raise LabelerError(f"The study has no rows to group yet; {format_command('ask')} makes them.")
        settings.setdefault("seed", self.settings.plan.seed)
        grouping = cluster(self.candidates, method, k, **settings)
        with self._session.begin_write():
            self._groups.save_grouping(grouping, self.author)
        return self.groups() or grouping

    def groups(self) -> Grouping | None:
        """Return the groups that `cluster` saved, or None if there are none."""
        with self._session.begin_read():
            return self._groups.build_grouping(self._get_results())

    def get_group_name(self, row: int) -> str | None:
        """Return the name that `name_group` gave to the group of `row`, or None if it has none."""
        with self._session.begin_read():
            return self._groups.get_group_name(self._session.resolve_row(row))

    def name_group(self, group: int, name: str, *, by: str | None = None) -> None:
        """Give `name` to the group with the number `group`."""
        with self._session.begin_write():
            self._groups.set_group_name(group, name, by or self.author)

    # Exporting

    def export(
        self, path: PathName | None = None, *, authors: bool = False, overwrite: bool = False
    ) -> pl.DataFrame:
        """Return every row with its state, outcomes, notes and predictions, also written to `path` if given.

        `authors` adds each author's own answers. `overwrite` allows replacing an existing file.
        """
        from labeler.study.results.export_files import export_table
        from labeler.study.results.exports import build_export

        with self._session.begin_read():
            export = build_export(
                self._get_results(), self._groups.build_group_column(), include_authors=authors
            )
            return export_table(export, self._session.settings.columns, path, overwrite=overwrite)

    def background(self, path: PathName | None = None, *, overwrite: bool = False) -> pl.DataFrame:
        """Return the background rows with all their original columns, and write them to `path` if given."""
        from labeler.study.results.export_files import export_background

        with self._session.begin_read():
            return export_background(self._session, path, overwrite=overwrite)

    def predict(
        self,
        table: object,
        path: PathName | None = None,
        *,
        distinct: bool = False,
        overwrite: bool = False,
        **keywords: Unpack[FileKeywords],
    ) -> pl.DataFrame:
        """Return `table` with the predicted outcomes of its rows, and write it to `path` if given.

        `table`, `distinct` and `keywords` are as in `add`, but the study does not change.
        """
        from labeler.study.results.export_files import export_predictions

        new_table = change_requests.load_table_argument(table, keywords)
        with self._session.begin_read():
            return export_predictions(
                self._get_results(), new_table, path, distinct=distinct, overwrite=overwrite
            )

    def report(self, path: PathName, *, overwrite: bool = False) -> None:
        """Write the study's results and history to `path`, as one self-contained HTML file."""
        from labeler.report import write_report
        from labeler.study.results.export_files import resolve_output_path

        with self._session.begin_read():
            write_report(self, resolve_output_path(path), overwrite=overwrite)

    # Internals

    def _get_view(self) -> AuthorView:
        return get_author_view(self._session, self.author)

    def _get_results(self, author: str | None = None) -> StudyResults:
        """Return the results as `author` sees them, cached until that author's view changes."""
        view = get_author_view(self._session, author or self.author, with_table=True)
        if self._cached_results is None or self._cached_results.view is not view:
            self._cached_results = StudyResults(view, self._groups.get_group_name)
        return self._cached_results

    def _build_batch_request(
        self, question_count: int, where: str | None, same: Names, check: bool, by: str | None
    ) -> BatchRequest:
        """Return the request for the arguments of `ask` or `write_sheet`."""
        batch = question_requests.build_batch_request(by or self.author, question_count, where, same)
        if not check:
            return batch
        question_requests.validate_check_request(self.settings, is_restricted=bool(where or same))
        return replace(batch, predict_classes=self._predict_classes)

    def _predict_classes(self, view: AuthorView) -> FloatArray:
        """Return each candidate's predicted class, from the answers that `view` shows."""
        return self._get_results(view.author).predictions[view.settings.goals[0].name].value
