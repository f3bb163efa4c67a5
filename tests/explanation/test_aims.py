"""Explanations of classes, learned numbers, text inputs, failures and limits."""

import json

import numpy as np
import polars as pl
import pytest

from labeler import Study
from labeler.errors import LabelerError
from labeler.explanation import explain_table
from labeler.search_space.candidates import load_candidates
from tests.support.explanations import explain_rows, make_bakes
from tests.support.reactions import compute_outcomes, make_reactions


def create_labelled_study(table, goals, answers, row_indices):
    """Return an in-memory study in which the rows at `row_indices` are labelled from `answers`."""
    study = Study.create(None, table, goals=goals, budget=len(table))
    for index in row_indices:
        study.tell(index + 1, dict.fromkeys(goals, answers[index]))
    return study


def make_abstracts(row_count=120):
    """Return a table of random abstracts, and the mask of those that mention "Placebo"."""
    rng = np.random.default_rng(0)
    vocabulary = [f"term{first}{second}" for first in "abcdef" for second in "klmnop"]
    relevant_mask = np.arange(row_count) % 5 == 0
    abstracts = []
    for is_relevant in relevant_mask:
        keyword = "a Placebo" if is_relevant else ""
        abstracts.append(f"We saw that {' '.join(rng.choice(vocabulary, 9))} is {keyword} here.")
    return pl.DataFrame({"abstract": abstracts}), relevant_mask


@pytest.mark.slow
def test_each_class_has_rule_and_nodes_show_class_counts():
    table = make_reactions()
    classes = ["hot" if temperature > 80 else solvent[:3] for solvent, temperature, _ in table.rows()]
    with create_labelled_study(table, {"kind": "class"}, classes, range(180)) as study:
        tree = study.tree()
    rules = {rule.name: rule for rule in tree.class_rules}
    assert rules["hot"].conditions == ["temperature > 80"]
    assert sorted(rules["eth"].conditions) == ["solvent = ethanol", "temperature <= 80"]
    for rule in rules.values():
        assert rule.right == rule.support
        assert rule.support == rule.labels
    assert tree.root.prediction == "54 hot, 42 tol, +84"
    assert "commonest gets 30%" in tree.trust.sentence
    assert tree.rule is None
    assert "best" not in tree.text()
    assert "best" not in tree.advise(1).text()
    table_tree = explain_table(load_candidates(table.with_columns(pl.Series("kind!", classes))))
    assert table_tree.to_dict()["class_rules"] == tree.to_dict()["class_rules"]


@pytest.mark.slow
def test_summary_handles_1_and_200_classes():
    table = pl.DataFrame({"size": np.arange(600) / 7, "shade": np.arange(600) % 7})
    with create_labelled_study(table, {"kind": "class"}, ["oak"] * 600, range(12)) as study:
        paragraphs = study.tree().summary_paragraphs
    assert paragraphs == ["Every labelled row is oak, so there is nothing to tell apart yet."]

    classes = pl.format("k{}", pl.int_range(600) // 3).alias("kind!")
    tree = explain_table(load_candidates(table.with_columns(classes)))
    assert len(tree.class_rules) == 200
    assert tree.class_rules[0].right == 3
    assert len(tree.text().splitlines()) < 90
    assert "188 rarer classes" in tree.summary_paragraphs[-2]


@pytest.mark.slow
def test_tree_of_learned_number_does_not_rank_leaves():
    table = make_reactions()
    yields = [compute_outcomes(inputs)["yield"] for inputs in table.iter_rows(named=True)]
    with create_labelled_study(table, {"yield": "learn"}, yields, range(0, 180, 5)) as study:
        tree = study.tree()
    assert tree.root.score == pytest.approx(np.mean(yields[::5]))
    assert tree.trust.reliable
    text = tree.text() + tree.advise(2).text()
    for word in ("best", "better", "score"):
        assert word not in text


@pytest.mark.slow
@pytest.mark.parametrize("sense", ["find", "class", "max"])
def test_tree_splits_on_word_for_every_aim(sense):
    table, relevant_mask = make_abstracts()
    answers = relevant_mask.astype(float) if sense == "max" else np.where(relevant_mask, "yes", "no")
    with create_labelled_study(table, {"fit": sense}, answers.tolist(), range(50)) as study:
        tree = study.tree()
        paragraph_index = 1 if sense == "class" else 0
        assert "abstract mentions 'placebo'" in tree.summary_paragraphs[paragraph_index]
        assert tree.trust.reliable
        assert tree.split_column_names == {"abstract"}
        assert tree.advise(2).path == ["abstract lacks 'placebo'"]
        json.dumps(tree.to_dict(), allow_nan=False)
        if sense != "class":
            assert tree.rule.rows == list(range(1, 121, 5))
        if sense == "max":
            irrelevant_score, relevant_score = study.predict(table[[1, 0]])["labeler_predicted_score"]
            assert relevant_score < irrelevant_score
        with pytest.raises(LabelerError, match="prose"):
            study.tree("abstract")


@pytest.mark.slow
def test_word_splits_on_random_labels_are_unreliable():
    table, _ = make_abstracts()
    answers = np.random.default_rng(1).choice(["yes", "no"], 120).tolist()
    with create_labelled_study(table, {"fit": "find"}, answers, range(60)) as study:
        assert study.tree().root.children
        assert not study.tree().trust.reliable


@pytest.mark.parametrize("failure_kind", ["failed", "infeasible", "penalty"])
def test_failure_rule_describes_failure_region(failure_kind):
    frame = make_bakes()
    rows = np.arange(0, 162, 5)
    if failure_kind == "penalty":
        penalized_taste = pl.when(pl.col("rest") > 3).then(-99999).otherwise("taste+").alias("taste+")
        explanation = explain_rows(frame.with_columns(penalized_taste), rows)
    else:
        failed_rows = rows[frame["rest"].to_numpy()[rows] > 3]
        explanation = explain_rows(frame, np.setdiff1d(rows, failed_rows), **{failure_kind: failed_rows})
    expected = "Rows tend to fail where rest > 3: 12 of 12 such rows did, against 0 of 21 others."
    assert str(explanation.failure) == expected
    assert all(frame["rest"][row - 1] <= 3 for row in explanation.rule.promising)


@pytest.mark.slow
def test_random_failures_rarely_give_failure_rule():
    false_positive_count = 0
    for seed in range(40):
        rows = np.random.default_rng(seed).permutation(162)
        if explain_rows(make_bakes(), rows[:30], failed=rows[30:40]).failure:
            false_positive_count += 1
    assert false_positive_count <= 3


@pytest.mark.slow
def test_rule_satisfies_limit_on_outcome_known_in_advance():
    table = make_reactions().with_columns(price=pl.int_range(180) * 7 % 10)
    with Study.create(None, table, goals={"yield": "max", "price": "at-most=4"}, budget=25) as study:
        study.optimize(lambda inputs: compute_outcomes(inputs)["yield"])
        rule = study.tree().rule
        assert study.best().row in rule.rows
    assert "price <= 4" in rule.conditions
    assert max(table["price"][row - 1] for row in rule.rows) == 4


@pytest.mark.slow
def test_rule_reports_excluded_winner_and_unsatisfied_limit():
    taste_with_outlier = pl.when(pl.int_range(162) == 0).then(10).otherwise("taste+").alias("taste+")
    explanation = explain_table(load_candidates(make_bakes().with_columns(taste_with_outlier)))
    assert "leaves out the winner, row 1," in str(explanation.rule)

    goals = {"yield": "max:at-least=500"}
    with create_labelled_study(make_reactions(), goals, list(range(180)), range(0, 180, 9)) as study:
        assert "No labelled row keeps the limit on yield" in str(study.tree().rule)
