"""Behavior that is specific to a study on a PostgreSQL server."""

import os
import secrets
import socket
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from psycopg.sql import SQL, Identifier

from labeler import LabelerError, StorageError, Study
from labeler.storage import postgres_connection, schema, sqlite_connection
from tests.support import postgres
from tests.support.future_schema import use_future_migrations, write_future_migrations
from tests.support.reactions import label_rows

pytestmark = pytest.mark.usefixtures("working_directory")


def create_server_study(study_url, table="reactions.csv"):
    return Study.create(study_url, table, ["yield:max"])


@pytest.fixture
def study(make_server_url):
    with create_server_study(make_server_url("study")) as study:
        label_rows(study, 3)
        yield study


@pytest.fixture
def execute_sql(study):
    """Yield a function that executes SQL in the study's schema on a separate connection."""
    with psycopg.connect(os.environ[postgres.DATABASE_URL_VARIABLE], autocommit=True) as connection:

        def execute_statement(statement):
            return connection.execute(SQL(statement).format(schema=Identifier(f"labeler_{study.path.name}")))

        execute_statement("SET search_path = {schema}")
        yield execute_statement


@pytest.mark.slow
def test_migrations_match_table_metadata(study):
    with postgres_connection.connect_postgres(study.path) as connection:
        connection.exec_driver_sql(f'SET search_path = "labeler_{study.path.name}"')
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []


@pytest.mark.slow
def test_external_client_can_read_labels_but_not_modify_events(study, execute_sql):
    label_records = execute_sql("SELECT row, (outcomes->>'yield')::float FROM labels").fetchall()
    assert dict(label_records) == {result.row: result.outcomes["yield"] for result in study.ranking()}
    for statement in ("DELETE FROM events", "UPDATE events SET note = ''", "TRUNCATE events CASCADE"):
        with pytest.raises(psycopg.Error, match="append-only"):
            execute_sql(statement)


@pytest.mark.slow
@pytest.mark.parametrize("name", ['"; DROP SCHEMA public; --', "%s {0} :a \\ ' ,", "試 é&#?@/+\n", "x" * 47])
def test_study_name_is_used_literally(make_server_url, name):
    with (
        create_server_study(make_server_url(name)) as study,
        create_server_study(make_server_url(name[:-1] + "X")) as other_study,
    ):
        study.tell(1, {"yield": 5})
        with Study.open(str(study.path)) as reopened:
            assert reopened.spent == 1
            assert other_study.spent == 0
            assert reopened.path.name[8:] == name


@pytest.mark.slow
def test_exactly_one_concurrent_create_succeeds(make_server_url):
    with ThreadPoolExecutor() as pool:
        futures = [
            pool.submit(lambda: create_server_study(make_server_url("shared")).close()) for _ in range(4)
        ]
    assert sorted("already exists" in str(future.exception()) for future in futures) == [
        False,
        True,
        True,
        True,
    ]


@pytest.mark.slow
def test_failed_create_leaves_no_study(make_server_url, monkeypatch):
    monkeypatch.setattr("labeler.study.creation.study_draft.record_priors", lambda *arguments: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        create_server_study(make_server_url("incomplete"))
    with pytest.raises(LabelerError, match="no study"):
        Study.open(make_server_url("incomplete"))


@pytest.mark.slow
def test_locked_study_allows_reads_and_accepts_retry(study, execute_sql, monkeypatch):
    monkeypatch.setattr(sqlite_connection, "LOCK_TIMEOUT_SECONDS", 0.05)
    execute_sql("BEGIN; LOCK alembic_version IN EXCLUSIVE MODE")
    with pytest.raises(StorageError, match="locked"):
        study.tell(180, {"yield": 1}, again=True)
    assert study.spent == 3
    execute_sql("ROLLBACK")
    study.tell(180, {"yield": 1}, again=True)
    assert study.spent == 4


@pytest.mark.slow
def test_tell_fails_after_study_is_deleted_or_replaced(study, execute_sql):
    execute_sql("DROP SCHEMA {schema} CASCADE")
    with pytest.raises(StorageError, match="deleted or replaced"):
        study.tell(1, {"yield": 1}, again=True)
    with create_server_study(study.path), pytest.raises(StorageError, match="deleted or replaced"):
        study.tell(1, {"yield": 1}, again=True)


@pytest.mark.slow
def test_newer_revision_is_rejected(study, execute_sql):
    execute_sql("UPDATE alembic_version SET version_num = '9999'")
    for operation in (study.history, lambda: Study.open(study.path)):
        with pytest.raises(LabelerError, match="newer labeler"):
            operation()


@pytest.mark.slow
def test_migration_preserves_labels_and_writes_backup(study, execute_sql, working_directory, monkeypatch):
    history = study.history()
    backup = f"was{schema.REVISION}_{study.path.name}"
    write_future_migrations(working_directory / "db")
    use_future_migrations(working_directory / "db", monkeypatch.setattr)
    with Study.open(study.path) as upgraded_study:
        assert upgraded_study.history() == history
        assert len(label_rows(upgraded_study, 2)) == 2
    assert execute_sql(f"SELECT count(*) FROM \"{backup}\".events WHERE kind = 'label'").fetchone() == (3,)


@pytest.mark.slow
def test_failed_migration_leaves_study_unchanged(study, execute_sql, working_directory, monkeypatch):
    write_future_migrations(working_directory / "db", final_statement="raise RuntimeError('halfway')")
    use_future_migrations(working_directory / "db", monkeypatch.setattr)
    with pytest.raises(RuntimeError, match="halfway"):
        Study.open(study.path)
    assert study.spent == 3
    assert execute_sql("SELECT count(*) FROM labels").fetchone() == (3,)


@pytest.mark.slow
def test_only_members_of_owner_role_have_access(execute_sql, monkeypatch):
    team = f"team{secrets.token_hex(4)}"
    password = secrets.token_hex(8)
    execute_sql(f"CREATE ROLE {team}")
    execute_sql(f"CREATE DATABASE {team} OWNER {team}")
    for name, membership in (("ana", f"IN ROLE {team}"), ("ben", f"IN ROLE {team}"), ("cy", "")):
        execute_sql(f"CREATE USER {team}{name} PASSWORD '{password}' {membership}")
    monkeypatch.setenv("PGPASSWORD", password)
    study_url = f"{os.environ[postgres.DATABASE_URL_VARIABLE]}?study=shared&dbname={team}&user={team}"
    create_server_study(study_url + "ana").close()
    with Study.open(study_url + "ben") as study:
        assert len(label_rows(study, 1)) == 1
    for operation in (
        Study.open,
        lambda study_url: create_server_study(study_url.replace("shared", "private")),
    ):
        with pytest.raises(StorageError, match="rights"):
            operation(study_url + "cy")


@pytest.mark.slow
def test_large_table_is_cached_and_refetched_if_cache_is_corrupt(proxy, monkeypatch):
    monkeypatch.setattr("labeler.storage.postgres_store.BLOB_SEGMENT_BYTES", 100_000)
    table = pl.DataFrame(np.random.default_rng(1).random((10_000, 3)))
    with create_server_study(proxy.study_url, table) as study:
        cells = study.candidates.cells

    def is_fetched():
        initial_byte_count = proxy.downloaded_byte_count
        with Study.open(proxy.study_url) as study:
            assert study.candidates.cells.equals(cells)
        return proxy.downloaded_byte_count - initial_byte_count > 100_000

    assert is_fetched()
    assert not is_fetched()
    (cache_file,) = Path(os.environ["XDG_CACHE_HOME"], "labeler").iterdir()
    assert cache_file.stat().st_mode & 0o777 == 0o600
    assert cache_file.parent.stat().st_mode & 0o777 == 0o700
    cache_file.write_bytes(cache_file.read_bytes()[::-1])
    assert is_fetched()
    assert not is_fetched()
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache_file))
    assert is_fetched()


@pytest.mark.slow
def test_corrupt_table_is_rejected(study, execute_sql):
    execute_sql("UPDATE chunks SET parquet = substr(parquet, 2)")
    with Study.open(study.path) as reopened, pytest.raises(StorageError, match="damaged"):
        reopened.export()


@pytest.mark.slow
def test_password_is_read_from_pgpassfile(study, monkeypatch):
    Path("passwords").write_text(f"127.0.0.1:*:*:tester:{os.environ['PGPASSWORD']}\n")
    Path("passwords").chmod(0o600)
    monkeypatch.delenv("PGPASSWORD")
    monkeypatch.setenv("PGPASSFILE", "passwords")
    Study.open(study.path).close()
    Path("passwords").write_text("")
    with pytest.raises(StorageError, match="is wrong or missing"):
        Study.open(study.path)


@pytest.mark.slow
def test_url_password_is_accepted_and_never_disclosed(make_server_url, run_labeler, monkeypatch):
    password = os.environ["PGPASSWORD"]
    monkeypatch.delenv("PGPASSWORD")
    study_url = make_server_url("a").replace("@", f":{password}@")
    init_arguments = ("reactions.csv", "--goal", "yield:max", "--study", study_url)
    valid_commands = [
        ("init", *init_arguments),
        ("label", *init_arguments),
        ("demo", "--study", study_url + "demo", "--budget", 2),
        ("tell", study_url, 1, "yield=5"),
        ("run", study_url + "demo", "--", sys.executable, "-c", "print(1)"),
        *((command, study_url) for command in ("label", "status", "ask", "history", "tree", "cluster")),
        ("report", study_url, "--out", "report.html"),
        ("ask", study_url, "--out", "sheet.csv"),
        ("copy", study_url, "copy.db"),
    ]
    invalid_commands = [
        (study_url,),
        ("init", *init_arguments),
        ("peek", study_url),
        ("status", study_url + "x"),
        ("status", study_url, study_url),
        ("label", study_url, "--budget", 7),
        ("skip", study_url, study_url),
        ("export", study_url, "--out", study_url),
        ("copy", "copy.db", study_url),
    ]
    for command in valid_commands + invalid_commands:
        result = run_labeler(*command)
        assert password not in result.stdout + result.stderr
        # Compare by identity: the `init` command is valid only the first time.
        is_valid = any(command is valid_command for valid_command in valid_commands)
        assert (result.exit_code == 0) == is_valid, result.stderr
    assert [path for path in Path().iterdir() if password.encode() in path.read_bytes()] == []


@pytest.mark.parametrize("fault", ["password", "database", "option", "down"])
def test_connection_error_is_single_line_without_password(make_server_url, fault):
    password = "wrong" + secrets.token_hex(4) if fault == "password" else os.environ["PGPASSWORD"]
    with socket.socket() as unused_socket:
        unused_socket.bind(("127.0.0.1", 0))
        url_suffix, expected_message = {
            "password": ("", "is wrong"),
            "database": ("&dbname=absent", "does not exist"),
            "option": ("&colour=red", "an option"),
            "down": (f"&port={unused_socket.getsockname()[1]}", "refused"),
        }[fault]
        with pytest.raises(
            LabelerError if fault == "option" else StorageError, match=expected_message
        ) as exception_info:
            Study.open(f"{make_server_url('a')}&password={password}{url_suffix}")
    library_traceback = traceback.TracebackException(
        exception_info.type, exception_info.value, exception_info.tb.tb_next, capture_locals=True
    )
    assert password not in "".join(library_traceback.format())
    assert "\n" not in str(exception_info.value)
    assert exception_info.value.__context__ is None


@pytest.mark.slow
def test_connection_to_unresponsive_server_times_out(monkeypatch):
    monkeypatch.setenv("PGCONNECT_TIMEOUT", "2")
    with (
        socket.create_server(("127.0.0.1", 0)) as unresponsive_server,
        pytest.raises(StorageError, match="timeout"),
    ):
        Study.open(f"postgresql://127.0.0.1:{unresponsive_server.getsockname()[1]}/a?study=a")


@pytest.mark.slow
def test_psycopg_is_required_only_for_server_urls():
    source = """
import sys
sys.modules["psycopg"] = None
from labeler.cli import main
assert main(["init", "reactions.csv", "--goal", "yield:max"]) == main(["ask", "reactions.csv"]) == 0
assert main(["copy", "reactions.csv", "copy.db"]) == 0
main(["status", "postgresql://nowhere.invalid/a?study=a"])
"""
    result = subprocess.run([sys.executable, "-c", source], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "'.[postgresql]'" in result.stderr, result.stderr
