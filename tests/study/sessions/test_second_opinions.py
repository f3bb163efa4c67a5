"""Second opinions, majority votes, agreement and instructions."""

from pathlib import Path

import polars as pl
import pytest

from labeler import LabelerError, Study


@pytest.fixture
def team(create_study):
    """Yield ana's study, ben's study, and a row that ana labelled and that needs a second opinion."""
    ana = create_study(goals=["kind:class=oak,ash,elm"], overlap="100%", by="ana")
    row = ana.ask()[0].row
    ana.tell(row, {"kind": "elm"}, note="surely")
    with Study.open(ana.path, by="ben") as ben:
        yield ana, ben, row


@pytest.mark.slow
def test_overlap_fraction_of_rows_is_assigned_to_second_author(create_study):
    study = create_study(goals=["kind:class"], overlap=0.25, budget=25)
    rows_by_author = {"ana": [], "ben": []}
    for author, rows in rows_by_author.items():
        while questions := study.ask(by=author):
            rows.append(questions[0].row)
            study.tell(rows[-1], {"kind": "oak"}, by=author)
        assert author == "ben" or "5 second opinions" in study.why_no_question()
    assert len(rows_by_author["ana"]) == 20
    assert len(rows_by_author["ben"]) == 5
    assert study.spent == 25
    assert set(rows_by_author["ben"]) < set(rows_by_author["ana"])


@pytest.mark.slow
def test_first_answer_is_hidden_until_second_opinion_is_saved(team, run_labeler):
    ana, ben, row = team
    (question,) = ben.ask()
    assert question.row == row
    assert question.known == {}
    assert question.second_opinion
    assert ben.history() == []
    assert ben.result(row).outcomes == {}
    assert ben.result(row).notes == ()
    assert ben.ranking() == []
    assert ben.find("kind=elm") == []
    assert ben.export()["kind"].count() == 0
    assert ben.progress().counts["elm"] == 0
    ben.report("report.html")
    assert "surely" not in Path("report.html").read_text()
    assert "second opinion: 1 label" in run_labeler("status", ben.path, "--by", "ben").stdout
    assert "second opinion: 1 label" in run_labeler("history", ben.path, "--by", "ben").stderr
    for change in (lambda: ben.void(row), lambda: ben.tell(row, {"kind": "oak"}, fix=True)):
        with pytest.raises(LabelerError, match="waits for a second opinion"):
            change()
    with pytest.raises(LabelerError, match=r"^An answer that waits for its second opinion has a value"):
        ben.set(goals=["kind:class=oak,ash"])
    assert ana.result(row).outcomes == {"kind": "elm"}
    ben.tell(row, {"kind": "elm"})
    assert ben.result(row).outcomes == {"kind": "elm"}
    assert ben.result(row).notes == ("surely",)


@pytest.mark.slow
def test_class_used_only_by_hidden_answer_is_hidden_from_other_authors(create_study, run_labeler):
    ana = create_study(goals=["kind:class"], overlap=1, by="ana")
    ana.set(classes=["oak"])
    ana.tell(1, {"kind": "mapel"})
    ana.undo()
    for row, name in enumerate(("maple", "oak", "birch"), 1):
        ana.tell(row, {"kind": name})
    with Study.open(ana.path, by="ben") as ben:
        assert run_labeler("tell", ana.path, 3, "elm", "--by", "ben").stderr == "elm is a new class.\n"
        assert ben.settings.goals == ben.status().goals
        assert tuple(ben.settings.goals[0].words) == ("oak", "birch", "elm")
        assert tuple(ben.get_class_counts()) == ("oak", "birch", "elm")
        ben.report("report.html")
        ben.write_sheet("sheet.csv")
        pl.read_csv("sheet.csv").with_columns(kind=pl.lit("mapl")).write_csv("sheet.csv")
        for command in (["status"], ["history"], ["label"], ["set", "--rename", "x=y"], ["tell", 9, "mple"]):
            command_result = run_labeler(command[0], ana.path, *command[1:], "--by", "ben")
            assert command_result.stdout + command_result.stderr, command
            assert "map" not in command_result.stdout + command_result.stderr, command
        assert "maple" not in Path("report.html").read_text()
        assert ana.settings.goals[0].words == ("oak", "maple", "birch", "elm")
        ben.read_sheet("sheet.csv")
        assert ben.result(1).opinions == {"ana": {"kind": "maple"}, "ben": {"kind": "mapl"}}


@pytest.mark.slow
def test_predictions_omit_class_used_only_by_hidden_answers(create_study, run_labeler):
    study = create_study(goals=["kind:class"], overlap=1, by="ben")
    for row in range(1, 5):
        study.tell(row, {"kind": "maple"}, by="ana")
        study.skip(study.ask()[0].row)
    command_result = run_labeler("label", study.path, "--by", "ben", stdin="oak\nelm\n")
    assert "kind = elm" in command_result.stdout
    assert "maple" not in command_result.stdout
    assert "maple" not in repr(study.history())


@pytest.mark.slow
def test_tied_row_is_disputed_until_settled(team, run_labeler):
    ana, ben, row = team
    ben.tell(ben.ask()[0].row, {"kind": "oak"})
    exported_row = ana.export(authors=True).row(row - 1, named=True)
    assert exported_row["kind"] is None
    assert exported_row["labeler_state"] == "disputed"
    assert exported_row["labeler_kind_by_ana"] == "elm"
    assert exported_row["labeler_kind_by_ben"] == "oak"
    assert "ana said elm; ben said oak" in run_labeler("agreement", ana.path).stdout
    assert run_labeler("tell", ana.path, row, "ash", "--settle", "--by", "cy").exit_code == 0
    assert ana.result(row).outcomes == {"kind": "ash"}
    assert ana.spent == 2
    assert [entry.text for entry in ana.history()] == [
        "kind = elm",
        "second opinion: kind = oak",
        "settled: kind = ash",
    ]
    ana.undo(by="cy")
    assert ana.status().disputed == [row]


@pytest.mark.slow
def test_majority_vote_counts_each_author_once(team):
    ana, ben, row = team
    ben.tell(row, {"kind": "oak"})
    ana.tell(row, {"kind": "elm"}, again=True)
    assert ana.result(row).state == "disputed"
    ana.tell(row, {"kind": "oak"}, again=True, by="cy")
    assert ana.result(row).outcomes == {"kind": "oak"}


@pytest.mark.slow
def test_fix_changes_only_calling_authors_opinion(team):
    ana, ben, row = team
    ben.tell(row, {"kind": "oak"})
    ana.tell(row, {"kind": "oak"}, fix=True)
    assert ana.result(row).opinions == {"ana": {"kind": "oak"}, "ben": {"kind": "oak"}}


@pytest.mark.slow
def test_second_opinion_supports_undo_skip_and_worksheet(team):
    ana, ben, row = team
    ben.tell(ben.ask()[0].row, {"kind": "oak"})
    ben.undo()
    assert ben.ask()[0].row == row
    assert ben.result(row).outcomes == {}
    ben.skip(row)
    assert ben.ask()[0].row != row
    assert ana.write_sheet("sheet.csv", by="cy")[0].row == row
    assert pl.read_csv("sheet.csv")["kind"].to_list() == [None]
    pl.read_csv("sheet.csv").with_columns(kind=pl.lit("elm")).write_csv("sheet.csv")
    assert ana.read_sheet("sheet.csv").recorded_count == 1
    assert ana.read_sheet("sheet.csv").unchanged_count == 1
    assert list(ana.result(row).opinions) == ["ana", "cy"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("goal", "first_answers", "second_answers", "measure", "expected_value"),
    [
        ("a:class", "xxxyyy", "xxyyyy", "Cohen's kappa", 2 / 3),
        ("a:rating", "123", "133", "weighted kappa", 0.8),
        ("a:max", "123", "234", "intraclass correlation", 5 / 11),
    ],
)
def test_agreement_is_chance_corrected(
    create_study, goal, first_answers, second_answers, measure, expected_value
):
    study = create_study(goals=[goal], overlap=1)
    for author, answers in (("ana", first_answers), ("ben", second_answers)):
        for row, answer in enumerate(answers, 1):
            study.tell(row, {"a": answer}, by=author)
    agreement = study.agreement()
    assert agreement.goals[0].measure == measure
    assert agreement.goals[0].value == pytest.approx(expected_value)
    assert len(agreement.disputed) == sum(
        left != right for left, right in zip(first_answers, second_answers, strict=True)
    )


def test_agreement_flags_mislabelled_row(create_study):
    study = create_study(goals=["kind:class"])
    for row in range(1, 121, 3):
        study.tell(row, {"kind": "oak" if row <= 60 and row != 31 else "ash"})
    assert [(suspect.result.row, suspect.predicted) for suspect in study.agreement().doubted[:1]] == [
        (31, "oak")
    ]


@pytest.mark.slow
def test_instructions_are_stored_in_study(working_directory, run_labeler):
    Path("guide.txt").write_text("Count a sapling as its species.\n")
    run_labeler(
        "init", "reactions.csv", "--goal", "kind:class", "--instructions", "guide.txt", "--overlap", "20%"
    )
    assert run_labeler("label", "reactions.csv", "--overlap", "0.2").exit_code == 0
    Path("guide.txt").unlink()
    assert "Count a sapling" in run_labeler("label", "reactions.labels.db").stdout
    assert "such as 20%" in run_labeler("set", "reactions.labels.db", "--overlap", "20").stderr
