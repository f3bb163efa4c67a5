"""The importance of each input, and the measured outcomes at each of its levels."""

from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from labeler.core.arrays import FloatArray, IntArray
from labeler.core.evidence import Evidence
from labeler.core.goals import Goal
from labeler.core.models.warp import RankWarp
from labeler.core.tree.importance import MAX_IMPORTANCE_ROWS, FeatureImportance, compute_feature_importance
from labeler.core.tree.validation import MIN_VALIDATION_ROWS
from labeler.explanation.level_statistics import LevelAggregator
from labeler.explanation.levels import assign_levels
from labeler.explanation.target import TreeTarget, build_target, with_raw_scores
from labeler.explanation.tree_fitter import TreeFitter
from labeler.search_space.candidates import Candidates
from labeler.utils.formatting import format_count, format_list
from labeler.utils.text_layout import LayoutRow, format_fitted_table, format_paragraph

MAX_DISPLAYED_INPUTS = 20
MAX_DISPLAYED_LEVELS = 12
MAX_MODELED_CLASSES = 12


@dataclass(frozen=True)
class EffectLevel:
    """One value of an input, or one range of its values."""

    value: str
    tries: int
    """The number of rows at this level that have a label or a failed run."""
    failed: int
    outcomes: dict[str, Any]
    """The measured `mean` and any `best`, or the `counts`, by goal name. Without goals the key is `score`."""
    formatted_cells: list[str] = field(repr=False)
    """The text under each of `Effects.headings`."""

    def to_dict(self) -> dict[str, Any]:
        return {
            "value": self.value,
            "tries": self.tries,
            "failed": self.failed,
            "outcomes": deepcopy(self.outcomes),
        }


@dataclass(frozen=True)
class Effect:
    """One input's importance, and the statistics of its levels."""

    name: str
    importance: float | None
    """The input's fraction of the total effect on a model's predictions. None with too few labels."""
    clear: bool
    """Whether `importance` is significant on held-out labels."""
    levels: list[EffectLevel]
    untried: list[str]

    @property
    def importance_text(self) -> str:
        """The importance as `~62%`, or as `~8%?` if it is not significant."""
        if self.importance is None:
            return ""
        marker = "" if self.clear else "?"
        return f"~{self.importance:.0%}{marker}"

    @property
    def displayed_levels(self) -> list[EffectLevel]:
        """The `MAX_DISPLAYED_LEVELS` levels with the most `tries`, in the order of `levels`."""
        top_levels = sorted(self.levels, key=lambda level: -level.tries)[:MAX_DISPLAYED_LEVELS]
        return [level for level in self.levels if level in top_levels]

    @property
    def omitted_levels_note(self) -> str:
        """A note on the levels that `displayed_levels` omits and on `untried`, or an empty string."""
        sentences = []
        omitted_count = len(self.levels) - MAX_DISPLAYED_LEVELS
        if omitted_count > 0:
            sentences.append(f"{format_count(omitted_count, 'more value')} had fewer tries.")
        if self.untried:
            sentences.append(f"Never tried: {format_list(self.untried)}.")
        return " ".join(sentences)

    def to_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "importance": self.importance,
            "clear": self.clear,
            "levels": [level.to_dict() for level in self.levels],
            "untried": list(self.untried),
        }


@dataclass(frozen=True)
class Effects:
    """The effects of all inputs on one target."""

    inputs: list[Effect]
    """The effect of each input, in descending order of `importance`."""
    headings: list[str]
    sentence: str
    notes: list[str]
    target: str
    """The quantity that the importances refer to: a goal's name, or `score`."""

    @property
    def displayed_inputs(self) -> list[Effect]:
        """The `MAX_DISPLAYED_INPUTS` most important of `inputs`."""
        return self.inputs[:MAX_DISPLAYED_INPUTS]

    def build_outline(self, *, include_notes: bool = True) -> tuple[list[str], list[LayoutRow]]:
        """Return the table's headings, and a row for each displayed input and each of its levels.

        With `include_notes`, each input's `omitted_levels_note` is a row too.
        """
        rows = []
        for effect in self.displayed_inputs:
            rows.append(LayoutRow(effect.name, [effect.importance_text] + [""] * len(self.headings)))
            rows += [
                LayoutRow(level.value, ["", *level.formatted_cells], "  ", "  ")
                for level in effect.displayed_levels
            ]
            if include_notes and effect.omitted_levels_note:
                rows.append(
                    LayoutRow(effect.omitted_levels_note, [""] * (len(self.headings) + 1), "  ", "  ")
                )
        return [f"matters to {self.target}", *self.headings], rows

    def text(self, width: int = 80) -> str:
        """Return the effects as plain text that fits `width` columns."""
        if not self.inputs:
            return format_paragraph(self.sentence, width)
        table_lines, hidden_headings = format_fitted_table(*self.build_outline(include_notes=False), width)
        notes = list(self.notes)
        if hidden_headings:
            notes.append(f"Too narrow to show {format_list(hidden_headings)}.")
        level_notes = [
            format_paragraph(f"{effect.name}. {effect.omitted_levels_note}", width)
            for effect in self.displayed_inputs
            if effect.omitted_levels_note
        ]
        parts = (
            format_paragraph(self.sentence, width),
            "\n".join(table_lines),
            "\n".join(level_notes),
            format_paragraph(" ".join(notes), width),
        )
        return "\n\n".join(filter(None, parts))

    def __str__(self) -> str:
        return self.text()

    def to_dict(self) -> dict[str, Any]:
        inputs = [effect.to_dict() for effect in self.inputs]
        return {"target": self.target, "sentence": self.sentence, "inputs": inputs}


def compute_effects(
    candidates: Candidates, evidence: Evidence, rows: IntArray, scores: FloatArray
) -> Effects:
    """Return the effect of each input in a study's labelled `rows`, which have these `scores`."""
    target = build_target(candidates, evidence, rows, scores)
    target_name = target.sole_goal.name if target.sole_goal else target.name
    aggregator = LevelAggregator(candidates, evidence, target)
    if not len(aggregator.attempted_rows):
        return Effects([], [], "There are no effects yet, with no label to go on.", [], target_name)
    importance = compute_feature_importance(
        candidates.space, *_sample_training_data(with_raw_scores(target, candidates, evidence))
    )
    inputs = [
        _build_effect(
            candidates.tabular_columns[index].name,
            _group_by_level(candidates, index, aggregator),
            aggregator,
            importance,
            [index],
        )
        for index in candidates.tabular_space.varying_columns.tolist()
    ]
    if candidates.text_columns:
        name = f"the text of {format_list(column.name for column in candidates.text_columns)}"
        latent_columns = list(range(len(candidates.tabular_columns), candidates.space.values.shape[1]))
        inputs.append(
            _build_effect(
                name,
                _group_by_keyword(candidates, target, aggregator),
                aggregator,
                importance,
                latent_columns,
            )
        )
    inputs.sort(key=lambda effect: -(effect.importance or 0.0))
    subject = _describe_target(target, evidence.goals)
    return Effects(
        inputs,
        aggregator.headings,
        _summarize_effects(inputs, len(target.rows), subject),
        _list_footnotes(inputs, target, bool(candidates.text_columns)),
        target_name,
    )


def _describe_target(target: TreeTarget, goals: tuple[Goal, ...]) -> str:
    """Return a noun phrase for the quantity that the importances refer to."""
    if goal := target.sole_goal:
        if goal.keyword == "target":
            return f"the distance of {goal.name} from its target"
        return f"keeping the limit on {goal.name}" if goal.keyword == "limit" else goal.name
    if target.column is not None:
        return target.name
    if not goals:
        return "the score from the comparisons"
    return f"the overall score, which combines {format_list(goal.name for goal in goals)}"


def _group_by_level(candidates: Candidates, column: int, aggregator: LevelAggregator) -> dict[str, IntArray]:
    """Return, for each level of `column`, the indices in `aggregator.attempted_rows` that have it."""
    levels = assign_levels(
        candidates, column, candidates.tabular_space.values[aggregator.attempted_rows, column]
    )
    return {value: np.flatnonzero(levels.level_indices == index) for index, value in enumerate(levels.names)}


def _group_by_keyword(
    candidates: Candidates, target: TreeTarget, aggregator: LevelAggregator
) -> dict[str, IntArray]:
    """Return, for each informative keyword, the indices in `aggregator.attempted_rows` that contain it."""
    inputs = TreeFitter(candidates, target).select_inputs(target.rows, target.training_values)
    return {
        f"{name} mentions '{word}'": np.flatnonzero(
            inputs.get_column_values(aggregator.attempted_rows, index)
        )
        for index, (name, word) in enumerate(
            inputs.keywords[:MAX_DISPLAYED_LEVELS], inputs.input_column_count
        )
    }


def _build_effect(
    name: str,
    groups: dict[str, IntArray],
    aggregator: LevelAggregator,
    importance: FeatureImportance | None,
    columns: list[int],
) -> Effect:
    """Return the effect of the input `name`, which spans `columns` and has the levels `groups`."""
    digits = aggregator.count_digits_by_outcome(list(groups.values()))
    return Effect(
        name=name,
        importance=importance and round(float(importance.total_effects[columns].sum()), 4),
        clear=bool(importance and importance.significant_mask[columns].any()),
        levels=[
            EffectLevel(value, *aggregator.summarize_rows(member_indices, digits))
            for value, member_indices in groups.items()
            if len(member_indices)
        ],
        untried=[value for value, member_indices in groups.items() if not len(member_indices)],
    )


def _sample_training_data(target: TreeTarget) -> tuple[IntArray, FloatArray]:
    """Return a sample of `target.rows`, and its training targets with shape `(output count, sample size)`.

    A categorical `target` gets a class-balanced sample and one output per frequent class.
    """
    if not len(target.rows):
        return target.rows, np.empty((1, 0))
    weights = np.ones(len(target.rows))
    if target.is_categorical:
        codes, class_indices, counts = np.unique(target.values, return_inverse=True, return_counts=True)
        targets = (
            codes[np.argsort(-counts, kind="stable")[:MAX_MODELED_CLASSES], None] == target.values
        ) * 1.0
        weights /= counts[class_indices]
    else:
        targets = RankWarp(target.training_values).targets[np.newaxis]
    # A fixed seed, so that the same labels always give the same figures.
    sample = np.random.default_rng(0).choice(
        len(weights), min(len(weights), MAX_IMPORTANCE_ROWS), replace=False, p=weights / weights.sum()
    )
    return target.rows[sample], targets[:, sample]


def _summarize_effects(inputs: list[Effect], label_count: int, subject: str) -> str:
    """Return a sentence that names the `inputs` with a significant effect on `subject`."""
    if all(effect.importance is None for effect in inputs):
        requirement = f"that takes at least {MIN_VALIDATION_ROWS} labels that differ"
        return f"It is too early to say what matters: {requirement}."
    significant_names = [effect.name for effect in inputs if effect.clear]
    row_count_text = format_count(label_count, "labelled row")
    if not significant_names:
        return f"No input clearly matters in {row_count_text} to {subject}. Take the shares as a guess."
    verb = "matters" if len(significant_names) == 1 else "matter"
    return f"In {row_count_text}, {format_list(significant_names)} clearly {verb} to {subject}."


def _list_footnotes(inputs: list[Effect], target: TreeTarget, has_free_text: bool) -> list[str]:
    """Return the footnotes for the table of `inputs`."""
    notes = ["The figures of each value are measured, on picked rows whose other inputs differ too."]
    if any(effect.importance is not None for effect in inputs):
        notes.append("How much an input matters is a model's estimate; ? marks one that may be chance.")
        if target.should_show_score and target.outcomes.shape[1]:
            notes.append("Its share in any one goal can differ from its share in the score.")
    if len(inputs) > MAX_DISPLAYED_INPUTS:
        notes.append(f"The JSON also has {format_count(len(inputs) - MAX_DISPLAYED_INPUTS, 'more input')}.")
    if has_free_text:
        notes.append("The words are those that go most with these labels, so some are there by chance.")
    if not target.outcomes.shape[1]:
        notes.append("A lower score is better.")
    return notes
