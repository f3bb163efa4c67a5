"""The base class of the summaries for aims that predict labels and have no winner."""

from abc import abstractmethod
from typing import ClassVar, override

from labeler.core.goals import Goal
from labeler.presentation.rows import format_prediction
from labeler.presentation.summaries.base import MAX_LISTED_RESULTS, StudySummary
from labeler.presentation.summaries.content import RowListing
from labeler.study.records import RowPrediction, RowResult, StudyStatus
from labeler.study.study import Study
from labeler.utils.formatting import format_count
from labeler.utils.text_layout import format_paragraph

MAX_LISTED_PREDICTIONS = 100


class PredictiveSummary(StudySummary):
    """Concludes with the labels so far and the predictions for the first goal."""

    shows_scores = False
    review_order: ClassVar[str]
    """The phrase for the rows that `Study.review` returns first."""

    @property
    def goal(self) -> Goal:
        return self.goals[0]

    @override
    def build_row_listing(self, study: Study, *, show_labelled: bool) -> RowListing:
        notes = [study.progress().advice, *self._describe_prediction_check(study)]
        if show_labelled or not study.ranking(1):
            message = " ".join([self._format_label_summary(study), *notes])
            return RowListing(study.ranking(MAX_LISTED_RESULTS), message)
        # The prediction for an open question stays hidden until it is answered.
        predictions = [
            prediction
            for prediction in study.review(MAX_LISTED_PREDICTIONS)
            if prediction.result.state != "open"
        ]
        return RowListing(
            results=[prediction.result for prediction in predictions],
            message=" ".join([f"{self.review_order} first; Enter opens one.", *notes]),
            extra_columns={
                self._get_prediction_heading(): list(map(self._format_prediction_cell, predictions))
            },
        )

    @override
    def _format_result_paragraphs(
        self, study: Study, status: StudyStatus, top_results: list[RowResult], width: int
    ) -> list[str]:
        if not top_results:
            return []
        sentences = [self._format_label_summary(study), *self._describe_prediction_check(study)]
        return [format_paragraph(sentence, width) for sentence in sentences]

    @override
    def _get_exit_advice(self, study: Study) -> str:
        return study.progress().advice

    @abstractmethod
    def _format_label_summary(self, study: Study) -> str:
        """Return a sentence that summarizes the labels of `study`, such as the class counts."""

    def _describe_prediction_check(self, study: Study) -> list[str]:
        """Return a sentence on the random check of the predictions, or nothing if `study` has had none."""
        check = study.progress().check
        if check is None:
            return []
        return [
            f"Check: {check.correct_count} of {format_count(check.row_count, 'random row')} had been "
            f"predicted rightly, so {check.low:.0%} to {check.high:.0%} of the unlabelled rows were "
            "(95% interval)."
        ]

    def _get_prediction_heading(self) -> str:
        return f"predicted {self.goal.name}"

    def _format_prediction_cell(self, prediction: RowPrediction) -> str:
        return format_prediction(prediction).removeprefix(f"{self.goal.name} ")
