"""The model's predictions, as the columns that exports add."""

import numpy as np
import polars as pl

from labeler.core.arrays import BoolArray, FloatArray
from labeler.core.evidence import Prediction
from labeler.core.goals import Goal
from labeler.core.space import Space
from labeler.errors import LabelerError
from labeler.parsing.column_names import find_similar_value
from labeler.study.results.row_predictions import compute_positive_probability
from labeler.study.results.study_results import StudyResults
from labeler.tables.table import Table
from labeler.utils.option_names import format_option

# With more significant digits, a prediction would look like a measurement.
PREDICTION_DIGITS = 4
# The search for misspellings compares this many new categories with this many known ones.
MAX_NEW_CATEGORIES = 100
MAX_KNOWN_CATEGORIES = 2000


def build_prediction_columns(
    results: StudyResults, space: Space, cells: pl.DataFrame | None = None
) -> dict[str, dict[str, pl.Series]]:
    """Return the prediction columns for the rows of `space`, by goal name and then by column name.

    The columns that concern the whole row are under the name "". There are no columns before the first
    label. If `space` belongs to another table, `cells` are that table's cells.
    """
    if not results.ranking:
        return {}
    goals = results.evidence.goals
    predictions = results.predict(space)
    columns_by_goal = {
        goal.name: _build_goal_columns(goal, predictions[goal.name])
        for goal in goals
        if goal.name in predictions
    }
    row_columns = {}
    if results.view.settings.aim.has_winner:
        has_score_goal = any(goal.name.lower() == "score" for goal in goals)
        name = "predicted_overall_score" if has_score_goal else "predicted_score"
        row_columns[name] = _round_predictions(results.explanation.predict_score(space.values, cells))
    row_columns["outside"] = _build_extrapolation_column(results, space, cells)
    return columns_by_goal | {"": row_columns}


def validate_category_spellings(results: StudyResults, table: Table, space: Space) -> None:
    """Raise `LabelerError` if `table`, encoded as `space`, has a new category that resembles a known one.

    A misspelled category would otherwise be predicted as an unseen one.
    """
    candidates = results.candidates
    cells = candidates.align_table(table)[0]
    for column_index, column in enumerate(candidates.tabular_columns):
        if column.type != "symbol":
            continue
        known_categories = candidates.get_categories(column_index)
        new_indices = np.flatnonzero(space.values[:, column_index] >= len(known_categories))
        new_categories = cells[column.name].gather(new_indices).unique(maintain_order=True)
        for category in new_categories.head(MAX_NEW_CATEGORIES):
            if similar_category := find_similar_value(category, known_categories[:MAX_KNOWN_CATEGORIES]):
                raise LabelerError(
                    f"The table has {column.name} = '{category}' where the study has '{similar_category}'; "
                    f"spell it the same, or give {format_option('distinct', True)} if they are different "
                    "things."
                )


def format_outcome_cells(goal: Goal, values: FloatArray) -> pl.Series:
    """Return `values` of `goal` as text: the number or the nearest category, and null for NaN."""
    if not goal.is_categorical:
        return pl.Series(values, nan_to_null=True).cast(pl.String).str.strip_suffix(".0")
    indices = pl.Series(np.clip(values.round(), 1, max(len(goal.words), 1)) - 1, nan_to_null=True)
    return pl.Series(goal.words or [None], dtype=pl.String).gather(indices.cast(pl.Int64))


def _build_goal_columns(goal: Goal, prediction: Prediction) -> dict[str, pl.Series]:
    """Return the predicted values of `goal`, with their bounds or, for a class, their probabilities."""
    outcomes: dict[str, FloatArray | None] = {"predicted": prediction.value}
    probabilities: dict[str, FloatArray | None] = {}
    if goal.is_nominal:
        probabilities["confidence"] = prediction.confidence
    else:
        outcomes |= {"low": prediction.low, "high": prediction.high}
    probabilities["chance"] = compute_positive_probability(goal, prediction)

    columns = {}
    for prefix, values in (outcomes | probabilities).items():
        if values is None:
            continue
        is_category = goal.is_categorical and prefix in outcomes
        cells = format_outcome_cells(goal, values) if is_category else _round_predictions(values)
        columns[f"{prefix}_{goal.name}"] = cells
    return columns


def _build_extrapolation_column(results: StudyResults, space: Space, cells: pl.DataFrame | None) -> pl.Series:
    """Return, for each row of `space`, the names of the inputs in which it lies beyond all labelled rows.

    A row whose inputs are all blank lies beyond them in every input.
    """
    candidates = results.candidates
    labelled_values = candidates.space.values[results.labelled_indices]
    is_blank = np.isnan(space.values[:, : space.input_column_count]).all(axis=1)
    masks: dict[str, BoolArray] = {}
    for column, known_values, values in zip(
        candidates.tabular_columns, labelled_values.T, space.values.T, strict=False
    ):
        if column.type == "symbol":
            masks[column.name] = ~np.isin(values, known_values) & ~np.isnan(values)
        else:
            masks[column.name] = (values < np.fmin.reduce(known_values)) | (
                values > np.fmax.reduce(known_values)
            )
    if candidates.text_columns:
        text_names = [column.name for column in candidates.text_columns]
        candidate_cells = candidates.cells[candidates.row_numbers - 1]
        has_no_text = _get_blank_mask(candidate_cells if cells is None else cells, text_names)
        is_blank = is_blank & has_no_text
        is_unsupported = ~_compute_labelled_term_mask(results, space)
        if _get_blank_mask(candidate_cells[results.labelled_indices], text_names).any():
            # The labels cover rows without text, which the other inputs predict.
            is_unsupported &= ~has_no_text
        masks |= dict.fromkeys(text_names, is_unsupported)
    name_columns = []
    for name, mask in masks.items():
        is_outside = mask | is_blank
        if is_outside.any():
            name_columns.append(pl.when(pl.Series(is_outside)).then(pl.lit(name)))
    if not name_columns:
        return pl.repeat(None, len(space), dtype=pl.String, eager=True)
    names = pl.concat_str(name_columns, separator=", ", ignore_nulls=True)
    return pl.select(names.replace("", None)).to_series()


def _get_blank_mask(cells: pl.DataFrame, names: list[str]) -> BoolArray:
    """Return which rows of `cells` are blank in all the columns `names`."""
    return np.asarray(np.all([cells[name].is_null().to_numpy() for name in names], axis=0))


def _compute_labelled_term_mask(results: StudyResults, space: Space) -> BoolArray:
    """Return which rows of `space` have a term that the text of some labelled row has."""
    study_matrix = results.candidates.space.tfidf_matrix
    assert study_matrix is not None
    assert space.tfidf_matrix is not None
    return np.asarray(space.tfidf_matrix @ study_matrix[results.labelled_indices].sum(axis=0) > 0)


def _round_predictions(values: FloatArray) -> pl.Series:
    return pl.Series(values, nan_to_null=True).round_sig_figs(PREDICTION_DIGITS)
