"""Visibility of other authors' answers, and resolution of disputed rows."""

import polars as pl
import pytest

from labeler import Factors, LabelerError, Study
from labeler.core.strategies import BUILT_IN_STRATEGIES
from labeler.study.questions import selection

DISAGREEMENTS = [("g:class", "oak", "ash"), ("g:rating", 2, 4), ("g:find", "yes", "no")]


@pytest.fixture
def make_study(create_study):
    def create(*goals, row_count=8, **options):
        options.setdefault("overlap", 1)
        return create_study(pl.DataFrame({"x": range(1, row_count + 1)}), goals=goals, by="ana", **options)

    return create


@pytest.fixture
def disputed_study(make_study):
    study = make_study("g:class")
    study.tell(5, {"g": "oak"})
    study.tell(5, {"g": "ash"}, by="ben")
    return study


@pytest.mark.slow
@pytest.mark.file_only
@pytest.mark.parametrize("strategy", BUILT_IN_STRATEGIES)
@pytest.mark.parametrize(("goal", "first_answer", "second_answer"), DISAGREEMENTS)
def test_disputed_row_is_not_reissued_to_its_authors(make_study, goal, first_answer, second_answer, strategy):
    study = make_study(goal, strategy=strategy)
    study.tell(5, {"g": first_answer})
    study.tell(5, {"g": second_answer}, by="ben")
    study.optimize(lambda inputs: first_answer)
    study.optimize(lambda inputs: first_answer, by="ben")
    assert study.status().disputed == [5]
    assert sum(entry.row == 5 for entry in study.history()) == 2


def test_disputed_row_is_issued_to_third_author(disputed_study):
    (question,) = disputed_study.ask(by="cy")
    assert question.row == 5
    assert question.known == {}
    assert disputed_study.tell(5, {"g": "ash"}, by="cy").kind == "opinion"
    assert disputed_study.result(5).outcomes == {"g": "ash"}


@pytest.mark.slow
def test_dispute_requires_settle(disputed_study, run_labeler):
    assert (
        "decide it with --settle" in run_labeler("tell", disputed_study.path, 5, "oak", "--by", "ana").stderr
    )
    assert (
        "decide it with --settle"
        in run_labeler("tell", disputed_study.path, 5, "oak", "--fix", "--by", "cy").stderr
    )
    run_labeler("label", disputed_study.path, "--by", "ana", stdin="oak\n" * 10)
    assert disputed_study.status().disputed == [5]
    disputed_study.tell(5, {"g": "oak"}, settle=True)
    assert disputed_study.result(5).outcomes == {"g": "oak"}


def test_void_removes_calling_authors_answer_from_dispute(disputed_study):
    disputed_study.void(5)
    assert disputed_study.result(5).outcomes == {"g": "ash"}


@pytest.mark.slow
def test_tie_between_prior_labels_is_resolved_by_vote(create_study):
    study = create_study(
        pl.DataFrame({"x": [1, 1], "g": ["oak", "ash"], "note": "a"}), goals=["g:class"], inputs=["x"]
    )
    (question,) = study.ask()
    study.tell(question.row, {"g": "ash"})
    assert study.result(1).outcomes == {"g": "ash"}
    assert study.ask() == []


@pytest.mark.slow
@pytest.mark.parametrize("correction", ["undo", "fix", "void"])
def test_agreement_uses_original_blind_answers(make_study, correction):
    study = make_study("g:class")
    study.tell(1, {"g": "elm"})
    study.tell(1, {"g": "oak"}, fix=True)
    study.tell(1, {"g": "ash"}, by="ben")
    if correction == "undo":
        study.undo(by="ben")
    elif correction == "void":
        study.void(1, by="ben")
    study.tell(1, {"g": "oak"}, fix=correction == "fix", again=correction == "void", by="ben")
    agreement = study.agreement()
    assert agreement.goals[0].same == 0
    assert agreement.goals[0].confused == [("oak", "ash", 1)]
    assert agreement.disputed == []


@pytest.mark.slow
@pytest.mark.file_only
@pytest.mark.parametrize("first_author", ["ana", "max", "zoe"])
def test_kappa_is_independent_of_author_names(make_study, first_author):
    study = make_study("g:find", row_count=40)
    pairs = [("yes", "yes")] * 8 + [("yes", "no")] * 16 + [("no", "no")] * 16
    for row, (first_answer, second_answer) in enumerate(pairs, 1):
        study.tell(row, {"g": first_answer}, by=first_author)
        study.tell(row, {"g": second_answer}, by="tom" if row % 2 else "ben")
    (goal_agreement,) = study.agreement().goals
    assert goal_agreement.measure == "Fleiss' kappa"
    assert goal_agreement.value == pytest.approx(1 / 6)


def get_output(run_labeler, study, author):
    """Return the combined output of the read-only commands, run as `author`."""
    commands = (["history"], ["history", "--json"], ["find", "1"], ["status"], ["status", "--json"], ["tree"])
    results = [run_labeler(command[0], study.path, *command[1:], "--by", author) for command in commands]
    return "".join(result.stdout + result.stderr for result in results)


@pytest.mark.slow
def test_partial_answer_is_hidden(make_study, run_labeler):
    study = make_study("y:max", "z:max")
    study.tell(1, {"y": 987654})
    assert "987654" not in get_output(run_labeler, study, "ben")
    study.tell(1, {"y": 1, "z": 2}, by="ben")
    assert study.tell(1, {"z": 3}).kind == "rest"
    assert study.result(1).opinions == {"ana": {"y": 987654, "z": 3}, "ben": {"y": 1, "z": 2}}


@pytest.mark.slow
def test_answer_stays_hidden_after_goal_is_added(make_study, run_labeler):
    study = make_study("y:max")
    study.tell(1, {"y": 987654})
    study.set(goals=["y:max", "z:max"])
    assert "987654" not in get_output(run_labeler, study, "ben")


@pytest.mark.slow
@pytest.mark.parametrize(("new_name", "secrets"), [("acer", ["maple", "acer"]), ("oak", ["maple"])])
def test_hidden_class_stays_hidden_after_rename(make_study, run_labeler, new_name, secrets):
    study = make_study("g:class")
    study.set(classes=["oak"])
    study.tell(1, {"g": "maple"})
    study.set(rename={"maple": new_name})
    output = get_output(run_labeler, study, "ben")
    assert [secret for secret in secrets if secret in output] == []
    assert "oak" in output
    study.tell(1, {"g": "oak"}, by="ben")
    assert f"class maple → {new_name}" in get_output(run_labeler, study, "ben")


@pytest.mark.slow
def test_picks_are_independent_of_hidden_answers(make_study):
    picks = []
    for path, sign in (("up.db", 1), ("down.db", -1)):
        study = make_study("y:max", row_count=60, path=path)
        for row in (1, 20, 40, 60):
            study.tell(row, {"y": sign * row})
            study.skip(study.ask(by="ben")[0].row, by="ben")
        picks.append([question.row for question in study.ask(3, by="ben")])
    assert picks[0] == picks[1]


@pytest.mark.slow
def test_check_does_not_use_budget_reserved_for_second_opinions(make_study):
    study = make_study("g:class", budget=6, overlap=0.5)
    for row in range(1, 5):
        study.tell(row, {"g": "ash" if row > 2 else "oak"})
    assert study.ask(5, check=True) == []
    assert len(study.ask(5, by="ben")) == 2


@pytest.mark.slow
@pytest.mark.parametrize(("overlap", "expected_count"), [(1, 4), (0.5, 2)])
def test_overlap_change_applies_to_existing_labels(make_study, overlap, expected_count):
    study = make_study("g:class", overlap=0)
    for row in range(1, 5):
        study.tell(row, {"g": "oak"})
    study.set(overlap=overlap)
    rows = [question.row for question in study.ask(4, by="ben") if question.second_opinion]
    assert len(rows) == expected_count
    assert study.tell(rows[0], {"g": "oak"}, by="ben").kind == "opinion"


def fill_sheet(value):
    pl.read_csv("sheet.csv").with_columns(g=pl.lit(value)).write_csv("sheet.csv")


@pytest.mark.slow
def test_worksheet_error_lists_options_for_newly_disputed_row(make_study, run_labeler):
    study = make_study("g:class")
    (question,) = study.write_sheet("sheet.csv")
    study.tell(question.row, {"g": "oak"}, by="ben")
    study.tell(question.row, {"g": "ash"}, by="tom")
    fill_sheet("oak")
    assert run_labeler("tell", study.path, "--from", "sheet.csv").stderr.endswith(
        f"Row {question.row} has g = oak in the sheet but is disputed by now; add --fix to correct your "
        "earlier answer or --again to add this one, or decide the row with --settle.\n"
    )
    assert study.read_sheet("sheet.csv", again=True).recorded_count == 1


@pytest.mark.slow
@pytest.mark.parametrize("value", ["oak", "maple"])
def test_worksheet_records_second_opinion_on_newly_hidden_row(make_study, value):
    study = make_study("g:class")
    (question,) = study.write_sheet("sheet.csv")
    study.tell(question.row, {"g": "maple"}, by="ben")
    fill_sheet(value)
    assert study.read_sheet("sheet.csv").recorded_count == 1
    assert study.result(question.row).opinions == {"ben": {"g": "maple"}, "ana": {"g": value}}


@pytest.mark.slow
@pytest.mark.parametrize("question_count", [1, 20])
def test_ask_tolerates_concurrent_write_during_selection(create_study, monkeypatch, question_count):
    study = create_study(Factors({"a": "0.0..1.0", "b": "0.0..1.0", "c": "0.0..1.0"}), goals=["y:max"])
    draft_questions = selection.draft_questions

    def write_then_draft_questions(*arguments):
        monkeypatch.setattr(selection, "draft_questions", draft_questions)
        with Study.open(study.path, by="ben") as other_session:
            other_session.tell(None, {"y": 1}, inputs={"a": 0.1, "b": 0.2, "c": 0.3})
        draft_questions(*arguments)

    monkeypatch.setattr(selection, "draft_questions", write_then_draft_questions)
    questions = study.ask(question_count)
    assert [question.row for question in questions] == list(range(2, question_count + 2))
    assert study.result(1).inputs == {"a": 0.1, "b": 0.2, "c": 0.3}
    with Study.open(study.path) as reopened:
        assert reopened.ask(question_count) == questions


@pytest.mark.file_only
def test_ask_rejects_batch_above_size_limit(create_study):
    study = create_study(Factors({"a": "0.0..1.0", "b": "0.0..1.0", "c": "0.0..1.0"}), budget=10**6)
    with pytest.raises(LabelerError, match="the limit is 2,000"):
        study.ask(2001)


@pytest.mark.slow
def test_undo_rejects_label_completed_by_other_author(make_study):
    study = make_study("y:max", "z:max", overlap=0)
    study.tell(1, {"y": 1})
    study.tell(1, {"z": 2}, by="ben")
    with pytest.raises(LabelerError, match="ben has since changed your last answer"):
        study.undo()
    assert study.result(1).outcomes == {"y": 1, "z": 2}
