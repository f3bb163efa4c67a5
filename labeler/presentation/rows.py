"""Text for rows: their inputs, outcomes and predictions."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice, pairwise

from labeler.core.evidence import Forecast
from labeler.study.records import Question, RowPrediction, RowResult
from labeler.study.study import Study
from labeler.utils.formatting import (
    format_list,
    format_rounded,
    format_stored_outcome,
    format_stored_outcomes,
    to_printable,
    truncate_middle,
)
from labeler.utils.text_layout import compute_distinguishing_digits, format_paragraph, split_printable_lines

STATE_DISPLAY_NAMES = {
    "labelled": "labelled",
    "partial": "partly labelled",
    "infeasible": "cannot work",
    "compared": "compared",
    "open": "asked",
    "later": "put off",
    "failed": "went wrong",
    "never": "never",
    "unlabelled": "unlabelled",
    "disputed": "disputed",
}
BLANK_CELL = "(blank)"
# In a list of rows, a mean gets the digits that distinguish it from those of this many leading rows.
MAX_REFERENCE_ROWS = 30
MAX_LISTED_INPUTS = 12
MIN_MEAN_DIGITS = 4


def format_cell(text: str | None) -> str:
    """Return the cell `text` in printable characters, with its line breaks."""
    return BLANK_CELL if text is None else "\n".join(split_printable_lines(text))


def format_cell_lines(name: str, cells: Sequence[str | None], marker: str = " ") -> list[str]:
    """Return the lines that show the column `name` for one row or a pair, given one of `cells` for each.

    A multi-line cell is indented below the name. `marker` precedes the name.
    """
    texts = [format_cell(cell) for cell in cells]
    heading = f"{marker} {name}"
    if not any("\n" in text for text in texts):
        return [f"{heading}: {' | '.join(texts)}"]
    if len(set(texts)) == 1:
        return _format_indented_block(heading, texts[0])
    left_text, right_text = texts
    return [
        *_format_indented_block(f"{heading} (left)", left_text),
        *_format_indented_block(f"{heading} (right)", right_text),
    ]


def _format_indented_block(heading: str, text: str) -> list[str]:
    return [f"{heading}:", *(f"    {line}" for line in text.split("\n"))]


def format_inputs(cells: Mapping[str, str | None], max_count: int = 30) -> str:
    """Return the first `max_count` of `cells` as `name = value` items, and the number omitted."""
    items = [
        f"{name} = {truncate_middle(text or BLANK_CELL, 60)}"
        for name, text in islice(cells.items(), max_count)
    ]
    if len(cells) > max_count:
        items.append(f"and {len(cells) - max_count:,} more")
    return ", ".join(items)


def format_question(study: Study, question: Question) -> str:
    """Return `question` with a line for each input. In a pair, an asterisk marks the inputs that differ."""
    subject = f"Row {question.row}"
    if question.other:
        subject += f" (left) or row {question.other} (right)"
    lines = [f"{subject}. {question.reason.removesuffix('.')}."]
    for column in study.settings.displayed_columns:
        cells = [side[column.name] for side in (question.written, question.other_written) if side]
        marker = "*" if len(set(cells)) > 1 else " "
        lines += format_cell_lines(column.name, cells, marker)
    if question.known:
        lines.append(f"  known: {format_stored_outcomes(question.known)}")
    if group_name := study.get_group_name(question.row):
        lines.append(f"  group: {group_name}")
    return "\n".join(map(to_printable, lines))


def format_outcome_column(results: Sequence[RowResult], goal_name: str) -> list[str]:
    """Return the cells of `goal_name` for `results`, with enough digits to distinguish adjacent means."""
    outcomes = (result.outcomes.get(goal_name) for result in results)
    values = sorted(outcome for outcome in outcomes if isinstance(outcome, float))
    digits = compute_distinguishing_digits(pairwise(values), MIN_MEAN_DIGITS)
    return [_format_outcome_cell(result, goal_name, digits) for result in results]


def _format_outcome_cell(result: RowResult, goal_name: str, digits: int) -> str:
    """Return a single outcome as entered, or the mean, standard deviation and count of replicates.

    The mean has at least `digits` significant digits. Replicated categories give their median and count.
    """
    value = result.outcomes.get(goal_name)
    if value is None:
        return ""
    if isinstance(value, str):
        return f"{value} (n={result.replicates})" if result.replicates > 1 else value
    if goal_name not in result.spread:
        return format_stored_outcome(value)
    deviation = result.spread[goal_name]
    if deviation:
        # A mean just past a limit must not be rounded onto it.
        min_digits = max(digits, MIN_MEAN_DIGITS if result.within_limits else 2 * MIN_MEAN_DIGITS)
        mean = format_rounded(value, compute_distinguishing_digits([(value, value + deviation)], min_digits))
    else:
        mean = format_stored_outcome(value)
    return f"{mean} ± {format_rounded(deviation, 2)} (n={result.replicates})"


def format_success_count(result: RowResult) -> str:
    """Return how many attempts at `result` were feasible, or "" if all were or there was only one."""
    attempt_count = result.replicates + result.could_not_work
    if result.could_not_work and attempt_count > 1:
        return f"worked {result.replicates:,} of {attempt_count:,} times"
    return ""


def format_disagreement(result: RowResult) -> str:
    """Return each author's answer for `result`, or "" if the authors agree."""
    answers = {
        author: ", ".join(map(format_stored_outcome, outcomes.values()))
        for author, outcomes in result.opinions.items()
    }
    if len(set(answers.values())) <= 1:
        return ""
    return "; ".join(f"{author} said {answer}" for author, answer in answers.items())


def format_result_outcomes(result: RowResult, reference_results: Sequence[RowResult] = ()) -> str:
    """Return the outcomes of `result` and its warnings on one line.

    Means get enough digits to distinguish them from those of `reference_results`.
    """
    items = [
        f"{name} = {format_outcome_column([result, *reference_results], name)[0]}" for name in result.outcomes
    ]
    items.append(format_disagreement(result))
    if not result.within_limits:
        items.append("outside the limits")
    if not result.within_ranges:
        items.append("outside the range")
    if not result.allowed:
        items.append("ruled out now")
    items.append(format_success_count(result))
    return ", ".join(filter(None, items))


def format_results(results: list[RowResult], width: int, *, show_states: bool = False) -> str:
    """Return a block for each of `results`, wrapped to `width`: outcomes, then inputs, then group."""
    indent = _compute_indent(results)
    blocks = []
    for result in results:
        state = STATE_DISPLAY_NAMES[result.state] if show_states else ""
        outcomes = format_result_outcomes(result, results[:MAX_REFERENCE_ROWS])
        heading = ": ".join(filter(None, [state, outcomes]))
        paragraphs = [heading, format_inputs(result.written, MAX_LISTED_INPUTS)]
        if result.group:
            paragraphs.append(f"group: {result.group}")
        blocks.append(_format_row_block(result.row, filter(None, paragraphs), width, indent))
    return "\n".join(blocks)


def format_predictions(predictions: list[RowPrediction], width: int) -> str:
    """Return a block for each of `predictions`, wrapped to `width`, with the row's label if it has one."""
    indent = _compute_indent(prediction.result for prediction in predictions)
    blocks = []
    for prediction in predictions:
        result = prediction.result
        heading = format_prediction(prediction)
        if prediction.goal in result.outcomes:
            heading = f"{format_result_outcomes(result)}, but the model expects {heading}"
        inputs = format_inputs(result.written, MAX_LISTED_INPUTS)
        blocks.append(_format_row_block(result.row, [heading, inputs], width, indent))
    return "\n".join(blocks)


def _compute_indent(results: Iterable[RowResult]) -> int:
    """Return the width of the longest `row N` prefix among `results`, with two spaces after it."""
    return len(f"row {max(result.row for result in results)}  ")


def _format_row_block(row: int, paragraphs: Iterable[str], width: int, indent: int) -> str:
    """Return `paragraphs` indented by `indent`, with the number `row` in the margin of the first."""
    first, *others = paragraphs
    lines = [format_paragraph(first, width, f"row {row}".ljust(indent))]
    lines += [format_paragraph(paragraph, width, " " * indent) for paragraph in others]
    return "\n".join(lines)


def format_prediction(prediction: RowPrediction) -> str:
    """Return the goal and value of `prediction`. A `~` distinguishes the value from a measurement."""
    if isinstance(prediction.predicted, str):
        text = f"{prediction.goal} ~{prediction.predicted}"
        if prediction.confidence is not None:
            text += f" ({format_probability(prediction.confidence)} sure)"
        return text
    if prediction.low is None or prediction.high is None:
        return f"{prediction.goal} ~{format_rounded(prediction.predicted, 3)}"
    estimate = Forecast(prediction.predicted, prediction.low, prediction.high)
    return f"{prediction.goal} {format_estimate(estimate)}"


def format_estimate(estimate: Forecast) -> str:
    """Return `estimate` as `~value (low to high)`, with enough digits to distinguish the three."""
    digits = compute_distinguishing_digits([(estimate.low, estimate.value), (estimate.value, estimate.high)])
    value, low, high = (format_rounded(number, digits) for number in estimate)
    return f"~{value} ({low} to {high})"


def format_probability(probability: float) -> str:
    """Return `probability` as a percentage that is never rounded to 0% or 100%."""
    if probability > 0.99:
        return "over 99%"
    if probability < 0.01:
        return "under 1%"
    return f"{probability:.0%}"


def format_row_numbers(rows: Sequence[object]) -> str:
    """Return `rows` as a phrase such as "rows 3, 5 and 8"."""
    noun = "rows" if len(rows) > 1 else "row"
    return f"{noun} {format_list(map(str, rows), max_items=30)}"
