"""Schema migrations, and compatibility with the study files in `stored/`."""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory

from labeler import StorageError, Study
from labeler.storage import schema
from labeler.storage.migrations import generate_schema_script
from labeler.storage.sqlite_connection import connect_sqlite
from labeler.utils.resources import get_resource_directory
from tests.support.future_schema import use_future_migrations, write_future_migrations
from tests.support.reactions import label_rows
from tests.support.snapshots import take_snapshot

STORED_DIRECTORY = Path(__file__).parent / "stored"


@pytest.mark.file_only
def test_metadata_migrations_and_schema_script_match(create_study):
    assert (get_resource_directory("db") / "schema.sql").read_text() == generate_schema_script()
    assert ScriptDirectory(str(get_resource_directory("db"))).get_current_head() == schema.REVISION
    with connect_sqlite(create_study().path) as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []


def test_every_revision_has_stored_study():
    revisions = {
        script.revision for script in ScriptDirectory(str(get_resource_directory("db"))).walk_revisions()
    }
    assert {file.stem for file in STORED_DIRECTORY.glob("????.db")} == revisions


@pytest.mark.slow
@pytest.mark.parametrize("study_path", sorted(STORED_DIRECTORY.glob("????.db")), ids=lambda file: file.stem)
def test_stored_study_is_intact_and_resumable(study_path, working_directory, study_location):
    with Study.open(shutil.copy(study_path, working_directory)) as study:
        study.copy(study_location("copy.db"))
    with Study.open(study_location("copy.db"), by="ana") as study:
        status = study.status()
        replicated_result = study.result(1)
        assert status.budget == 20
        assert status.spent == 10
        assert status.labelled == 8
        assert status.candidates == 181
        assert replicated_result.outcomes == {"yield": 12, "cost": 2}
        assert replicated_result.replicates == 3
        assert [study.result(row).state for row in (2, 3, 4, 181)] == [
            "infeasible",
            "never",
            "unlabelled",
            "labelled",
        ]
        assert study.result(1).notes == ("cloudy",)
        assert study.groups().groups[0].name == "first"
        (open_question,) = status.open
        assert label_rows(study)[0] == open_question
        assert study.spent == 20


@pytest.mark.slow
@pytest.mark.parametrize("snapshot_path", sorted(STORED_DIRECTORY.glob("*.json")), ids=lambda file: file.stem)
def test_stored_study_matches_snapshot_and_is_resumable(snapshot_path, working_directory):
    with Study.open(shutil.copy(snapshot_path.with_suffix(".db"), working_directory), by="ana") as study:
        assert take_snapshot(study) == json.loads(snapshot_path.read_text())
        (question,) = study.ask()
        (goal,) = study.settings.goals
        initial_spent = study.spent
        study.tell(question.row, {goal.name: goal.words[0] if goal.words else 1})
        assert study.spent == initial_spent + 1
        assert study.ask()[0].row != question.row


@pytest.mark.slow
@pytest.mark.file_only
def test_migration_preserves_labels_and_writes_backup(create_study, working_directory, monkeypatch):
    with create_study() as study:
        label_rows(study, 5)
        history = study.history()
    write_future_migrations(working_directory / "db")
    use_future_migrations(working_directory / "db", monkeypatch.setattr)
    with Study.open(study.path) as upgraded_study:
        assert upgraded_study.history() == history
        assert len(label_rows(upgraded_study, 2)) == 2
    (backup,) = working_directory.glob("*.backup")
    with closing(sqlite3.connect(backup)) as connection:
        assert connection.execute("SELECT count(*) FROM labels").fetchone() == (5,)


@pytest.mark.file_only
def test_failed_migration_leaves_file_unchanged(create_study, working_directory, monkeypatch):
    create_study().close()
    original_bytes = Path("reactions.labels.db").read_bytes()
    write_future_migrations(working_directory / "db", final_statement="raise RuntimeError('halfway')")
    use_future_migrations(working_directory / "db", monkeypatch.setattr)
    with pytest.raises(RuntimeError, match="halfway"):
        Study.open("reactions.labels.db")
    assert Path("reactions.labels.db").read_bytes() == original_bytes


def test_revision_0001_corrections_are_preserved(working_directory):
    with Study.open(
        shutil.copy(STORED_DIRECTORY / "0001-corrections.db", working_directory), by="ana"
    ) as study:
        assert [entry.text for entry in study.history()] == [
            "came with the table: y = 3, price = 0",
            "known in advance, now price = 0.5",
            "price = 0.5, y = 4",
            "price = 2, y = 5",
            "fixed: cannot work (was price = 2, y = 5)",
            "voided entry 1 (came with the table: y = 3, price = 0)",
            "came with the table: price = 3, y = 7",
            "the run went wrong",
            "later",
            "goals y:max and price:min → y:max, price:min and z:bad<good",
            "the rest: z = good",
            "price = 6, y = 1, z = bad",
            "took back entry 12 (price = 6, y = 1, z = bad)",
            "question released",
        ]
        assert [(result.state, result.outcomes) for result in map(study.result, range(1, 7))] == [
            ("unlabelled", {"price": 0}),
            ("labelled", {"price": 0.5, "y": 4, "z": "good"}),
            ("infeasible", {"price": 2}),
            ("unlabelled", {"price": 3, "y": 7}),
            ("failed", {"price": 4}),
            ("later", {"price": 5}),
        ]
    with Study.open(study.path, by="ana") as study:
        question = study.ask()[0]
        assert question.written["share"] == f"{question.inputs['share']} %"


def test_revision_0001_comparisons_are_preserved(working_directory):
    with Study.open(
        shutil.copy(STORED_DIRECTORY / "0001-comparisons.db", working_directory), by="ana"
    ) as study:
        assert [(entry.kind, entry.status) for entry in study.history()] == [
            ("comparison", "fixed"),
            ("tie", ""),
            ("fix", ""),
            ("unsure", ""),
            ("comparison", "voided"),
            ("void", ""),
        ]
        assert study.result(2).score < study.result(1).score
        assert study.spent == 2
        assert study.ask() == study.status().open


def test_read_only_old_study_opens_without_modification(working_directory, monkeypatch):
    path = Path(shutil.copy(STORED_DIRECTORY / "0001.db", working_directory))
    monkeypatch.setattr("os.access", lambda file, mode: mode != os.W_OK)
    with Study.open(path) as study:
        assert study.status().labelled == 8
        with pytest.raises(StorageError, match="read-only"):
            study.tell(9, {"yield": 1, "cost": 1}, again=True)
    assert path.read_bytes() == (STORED_DIRECTORY / "0001.db").read_bytes()
