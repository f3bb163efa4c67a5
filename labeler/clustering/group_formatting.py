"""The `Group` record, and text formatting of groups and silhouette scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from labeler.utils.formatting import format_count, format_rounded, to_printable, truncate_middle
from labeler.utils.text_layout import format_columns, format_paragraph

MAX_DISPLAYED_INPUTS = 8
MAX_CELL_LENGTH = 60
MAX_BAR_WIDTH = 30
# Keyed by the minimum silhouette score, in descending order.
SILHOUETTE_DESCRIPTIONS = {
    0.5: "the groups stand well apart",
    0.25: "the groups are distinct but touch",
    -1.0: "the groups overlap",
}

type CellValue = int | float | str | None


@dataclass(frozen=True)
class Group:
    """The description of one cluster."""

    number: int
    """The 1-based group number."""
    name: str | None
    """The name that the user assigned, if any."""
    size: int
    """The number of table rows in the group, including duplicates."""
    typical_row: int
    """The 1-based number of the table row that is nearest to the group's center."""
    inputs: dict[str, CellValue]
    """The typical row's inputs and identifiers."""
    centre: dict[str, CellValue]
    """The mean of each numeric input and the mode of each categorical input."""
    rule: str
    """The conditions that distinguish the group. Empty if there is no short rule."""
    inside_coverage: float
    """The fraction of the group's rows that satisfy `rule`."""
    outside_coverage: float
    """The fraction of the other rows that satisfy `rule`."""
    label_count: int = 0
    mean_score: float | None = None
    """The mean score of its labelled rows, lower being better. None in a study of classes."""
    class_counts: dict[str, int] = field(default_factory=dict)
    """In a study of classes, the number of its labelled rows in each class, most frequent first."""

    def to_dict(self) -> dict[str, Any]:
        return {
            "number": self.number,
            "name": self.name,
            "size": self.size,
            "typical": self.typical_row,
            "inputs": dict(self.inputs),
            "centre": dict(self.centre),
            "rule": self.rule,
            "inside": self.inside_coverage,
            "outside": self.outside_coverage,
            "labels": self.label_count,
            "score": self.mean_score,
            "class_counts": dict(self.class_counts),
        }


def format_groups(groups: Sequence[Group], heading: str, silhouette_score: float, width: int) -> str:
    """Return a title and a paragraph for each of `groups`, wrapped to `width`."""
    title = f"{format_count(len(groups), 'group')} of {heading}."
    if len(groups) > 1:
        title += f" Tidiness {silhouette_score:.2f}: {_describe_silhouette(silhouette_score)}."
    total_size = sum(group.size for group in groups)
    has_labels = any(group.label_count for group in groups)
    return "\n\n".join(
        [
            format_paragraph(title, width),
            *(_format_group(group, total_size, has_labels, width) for group in groups),
        ]
    )


def format_class_counts(group: Group) -> str:
    """Return `group.class_counts` as a comma-separated list."""
    return ", ".join(f"{to_printable(name)} {count:,}" for name, count in group.class_counts.items())


def format_silhouette_scores(scores: Mapping[int, float], width: int) -> str:
    """Return a bar chart of the silhouette `scores` by k, with the best k marked."""
    best_k = max(scores, key=scores.__getitem__)
    bar_width = max(min(MAX_BAR_WIDTH, width - 18), 0)
    header, *score_lines = format_columns(
        [[str(k), f"{score:.2f}"] for k, score in scores.items()], ["k", "tidiness"]
    )
    lines = [header]
    for line, (k, score) in zip(score_lines, scores.items(), strict=True):
        marker = "▲" if k == best_k else " "
        bar = "█" * round(max(score, 0) * bar_width)
        lines.append(f"{line} {marker} {bar}".rstrip())
    advice = (
        "Tidiness runs from 0 (no gaps between groups) to 1. "
        f"It is highest for -k {best_k}, where {_describe_silhouette(scores[best_k])}."
    )
    return "\n".join([*lines, "", format_paragraph(advice, width)])


def _describe_silhouette(silhouette_score: float) -> str:
    """Return the description of the range that contains `silhouette_score`."""
    return next(
        description
        for min_score, description in SILHOUETTE_DESCRIPTIONS.items()
        if silhouette_score >= min_score
    )


def _format_group(group: Group, total_size: int, has_labels: bool, width: int) -> str:
    """Return the size, rule, class counts and typical row of `group`, wrapped to `width`."""
    name = f" ({group.name})" if group.name else ""
    title = f"Group {group.number}{name}: {format_count(group.size, 'row')}, {group.size / total_size:.0%}"
    if has_labels:
        title += f"; {format_count(group.label_count, 'label')}"
    if group.mean_score is not None:
        title += f", mean score {group.mean_score:.2f}"
    rule = "no short rule sets it apart"
    if group.rule:
        rule = (
            f"{group.rule} (true of {group.inside_coverage:.0%} here, {group.outside_coverage:.0%} elsewhere)"
        )
    lines = [format_paragraph(title, width), format_paragraph(rule, width, "  rule     ")]
    if group.class_counts:
        lines.append(format_paragraph(format_class_counts(group), width, "  classes  "))
    return "\n".join(
        [
            *lines,
            format_paragraph(
                f"row {group.typical_row}: {_format_typical_row_inputs(group)}", width, "  typical  "
            ),
        ]
    )


def _format_typical_row_inputs(group: Group) -> str:
    """Return up to `MAX_DISPLAYED_INPUTS` of `group.inputs`, preferring those that its rule names."""
    names = list(group.inputs)
    omitted_count = len(names) - MAX_DISPLAYED_INPUTS
    if omitted_count > 0:
        names.sort(key=lambda name: f" {name} " not in f" {group.rule} ")
    entries = [f"{name} = {_format_cell(group.inputs[name])}" for name in names[:MAX_DISPLAYED_INPUTS]]
    if omitted_count > 0:
        entries.append(f"and {omitted_count:,} more")
    return ", ".join(entries)


def _format_cell(cell: CellValue) -> str:
    """Return `cell` as text, with a float rounded and a long value truncated."""
    if isinstance(cell, float):
        return format_rounded(cell, 6)
    return "blank" if cell is None else truncate_middle(str(cell), MAX_CELL_LENGTH)
