"""Rendering of the tree as plain text and as Markdown."""

import re
from collections.abc import Iterator

from rich.cells import cell_len

from labeler.explanation.branches import MIN_LEAF_SUPPORT, Branch
from labeler.explanation.outcome_summaries import PENALTY_MARKER
from labeler.explanation.target import TreeTarget
from labeler.utils.formatting import format_exact, format_list, to_printable
from labeler.utils.text_layout import COLUMN_GAP, LayoutRow, format_fitted_table, format_paragraph

BEST_MARKER = "▲"
LOW_SUPPORT_MARKER = "?"


def build_tree_outline(
    root: Branch, target: TreeTarget, width: int | None = None
) -> tuple[list[str], list[LayoutRow]]:
    """Return the table's headings and a row for each branch of `root`, abbreviated if `width` requires it."""
    headings = ["rows", _get_prediction_heading(target), *_get_other_goal_means(root, target)]
    rows = list(_iter_outline_rows(root, target))
    columns = zip(headings, *(row.values for row in rows), strict=True)
    values_width = sum(max(map(cell_len, column)) + len(COLUMN_GAP) for column in columns)
    if width and values_width + max(cell_len(row.prefix + row.label) for row in rows) > width:
        rows = [
            row._replace(label=branch.short_test)
            for row, branch in zip(rows, root.iter_subtree(), strict=True)
        ]
    return headings, rows


def format_tree_text(root: Branch, target: TreeTarget, width: int) -> str:
    """Return the tree at `root` and its legend as plain text that fits `width` columns."""
    table_lines, hidden_headings = format_fitted_table(*build_tree_outline(root, target, width), width)
    notes = build_legend(root, target)
    if hidden_headings:
        notes.append(f"Too narrow to show {format_list(hidden_headings)}.")
    legend_line = "  ".join(notes)
    if len(legend_line) <= width:
        return "\n".join([*table_lines, legend_line]).rstrip()
    return "\n".join([*table_lines, *(format_paragraph(note, width) for note in notes)])


def format_tree_markdown(root: Branch, target: TreeTarget) -> str:
    """Return the tree at `root` as a Markdown table, followed by its legend."""
    headings, rows = build_tree_outline(root, target)
    table = [["test", *map(escape_markdown, headings)], [":--", *["--:"] * len(headings)]]
    table += [
        [row.prefix.replace(" ", "&nbsp;") + escape_markdown(row.label), *map(escape_markdown, row.values)]
        for row in rows
    ]
    table_text = "\n".join(f"| {' | '.join(cells)} |" for cells in table)
    return f"{table_text}\n\n{escape_markdown(' '.join(build_legend(root, target)))}".rstrip()


def escape_markdown(text: str) -> str:
    """Return `text` escaped so that it is not interpreted as Markdown or HTML."""
    return re.sub(r"[\\`*_\[\]|~&$]|<(?![= ])", r"\\\g<0>", to_printable(text))


def _get_prediction_heading(target: TreeTarget) -> str:
    """Return the heading of the prediction column for `target`."""
    return target.sole_goal.name if target.sole_goal else target.name


def _get_other_goal_means(branch: Branch, target: TreeTarget) -> dict[str, str]:
    """Return the formatted means of `branch` for the goals that are not in the prediction column."""
    if target.sole_goal:
        return {}
    return {name: mean for name, mean in branch.means.items() if not target.goal or name != target.name}


def _iter_outline_rows(
    branch: Branch, target: TreeTarget, prefix: str = "", continuation_prefix: str = ""
) -> Iterator[LayoutRow]:
    """Yield a row for `branch` with `prefix`, then its descendants' rows under `continuation_prefix`."""
    markers = ""
    if branch.best:
        markers += BEST_MARKER
    if branch.thin:
        markers += LOW_SUPPORT_MARKER
    cells = [
        f"{markers} {branch.count:,}".lstrip(),
        branch.prediction,
        *_get_other_goal_means(branch, target).values(),
    ]
    yield LayoutRow(branch.test, cells, prefix, continuation_prefix)
    for child in branch.children:
        connector, indent = ("└ ", "  ") if child is branch.children[-1] else ("├ ", "│ ")
        yield from _iter_outline_rows(
            child, target, continuation_prefix + connector, continuation_prefix + indent
        )


def build_legend(root: Branch, target: TreeTarget) -> list[str]:
    """Return the meanings of the markers in the tree at `root`, followed by the notes on its values."""
    leaves = root.list_leaves()
    notes = ["A lower score is better."] if target.should_show_score else []
    if any(branch.best for branch in root.iter_subtree()):
        notes.append(f"{BEST_MARKER} {'where wanted rows gather' if target.positive_class else 'best leaf'}.")
    if any(leaf.thin for leaf in leaves):
        notes.append(f"{LOW_SUPPORT_MARKER} thin: under {MIN_LEAF_SUPPORT} labelled rows.")
    return notes + list_penalty_and_failure_notes(root)


def list_penalty_and_failure_notes(root: Branch) -> list[str]:
    """Return notes on penalties and failed rows, which affect the branch order but not the means shown."""
    notes = _list_penalty_notes(root)
    target = root.builder.target
    if root.children and target.has_best_row and target.failed_mask.any():
        notes.append("Rows that failed count against a branch, and it comes last if half of its rows did.")
    return notes


def _list_penalty_notes(root: Branch) -> list[str]:
    """Return the note that explains `PENALTY_MARKER`, or an empty list if `root` has no penalty."""
    examples = [
        f"{name} {format_exact(summary.penalties[0])}"
        for name, summary in root.summaries.items()
        if summary.penalties
    ]
    if not examples:
        return []
    return [f"+N{PENALTY_MARKER} N rows with a penalty ({format_list(examples)}) are left out of the mean."]
