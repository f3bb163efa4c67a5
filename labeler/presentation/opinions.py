"""Text for the agreement between authors."""

from labeler.presentation.rows import format_predictions, format_results
from labeler.study.records import RowResult
from labeler.study.results.agreement import Agreement, GoalAgreement
from labeler.utils.formatting import format_count, format_list
from labeler.utils.text_layout import format_paragraph

MAX_DISPUTED_ROWS = 30
# With fewer rows than this, the coefficient varies by 0.2 or more between samples.
MIN_RELIABLE_ROW_COUNT = 30
NO_OPINIONS_MESSAGE = (
    "No row has answers from two authors yet; an overlap sends a share of the rows to a second one."
)


def describe_goal_agreement(agreement: GoalAgreement) -> str:
    """Return a paragraph on `agreement`: the equal answers, the coefficient and the confused categories."""
    if agreement.value is None:
        coefficient = "cannot be worked out yet"
    else:
        coefficient = f"is {agreement.value:.2f} (1 is full agreement, 0 is chance)"
    text = (
        f"{agreement.goal}: on {format_count(agreement.rows, 'row')}, "
        f"{agreement.same:.0%} of the answers are the same, and {agreement.measure} {coefficient}."
    )
    if agreement.rows < MIN_RELIABLE_ROW_COUNT:
        text += " So few rows give only a rough figure."
    if agreement.confused:
        confusions = [f"{first} with {second} ({count})" for first, second, count in agreement.confused]
        text += f" Confused: {format_list(confusions)}."
    return text


def format_agreement(agreement: Agreement, width: int) -> str:
    """Return each goal's `agreement`, the disputed rows and the suspect labels, wrapped to `width`."""
    descriptions = [describe_goal_agreement(goal_agreement) for goal_agreement in agreement.goals]
    sections = [format_paragraph(text, width) for text in descriptions or [NO_OPINIONS_MESSAGE]]
    if agreement.disputed:
        sections.append(_format_disputed_rows(agreement.disputed, width))
    if agreement.doubted:
        suspect_labels = format_predictions(agreement.doubted, width)
        sections.append(f"The labels that the model most doubts:\n{suspect_labels}")
    return "\n\n".join(sections)


def _format_disputed_rows(results: list[RowResult], width: int) -> str:
    """Return a heading that counts `results`, followed by the first `MAX_DISPUTED_ROWS` of them."""
    heading = f"The authors differ on {format_count(len(results), 'row')}"
    if tie_count := sum(result.state == "disputed" for result in results):
        heading += f"; {format_count(tie_count, 'is a tie', 'are ties')}, with no label until settled"
    if len(results) > MAX_DISPUTED_ROWS:
        heading += f". The first {MAX_DISPUTED_ROWS}"
    rows = format_results(results[:MAX_DISPUTED_ROWS], width, show_states=True)
    return f"{format_paragraph(heading + ':', width)}\n{rows}"
