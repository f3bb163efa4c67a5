"""A study behind PgBouncer in transaction mode, where all clients share one server connection."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import pytest

from labeler import StorageError, Study
from tests.support import postgres
from tests.support.reactions import label_rows

CONFIGURATION_TEMPLATE = """
[databases]
postgres = host=127.0.0.1 port={server_port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users.txt
pool_mode = transaction
default_pool_size = 1
log_connections = 0
log_disconnections = 0
"""


@pytest.fixture
def pooled_database_url(proxy):
    """Yield the URL of a PgBouncer that connects to the test database through `proxy`."""
    executable = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
    if not executable:
        pytest.skip("PgBouncer is not installed")
    database_url = os.environ[postgres.DATABASE_URL_VARIABLE]
    port = postgres.find_free_port()
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "users.txt").write_text(f'"tester" "{os.environ["PGPASSWORD"]}"\n')
        Path(directory, "pgbouncer.ini").write_text(
            CONFIGURATION_TEMPLATE.format(server_port=proxy.port, port=port)
        )
        if user := postgres.get_server_user():
            shutil.chown(directory, user)
        command = [executable, "pgbouncer.ini"]
        with subprocess.Popen(command, cwd=directory, user=user, stderr=subprocess.PIPE) as process:
            try:
                assert any(b"process up" in line for line in process.stderr)
                yield database_url.replace(f":{urlsplit(database_url).port}/", f":{port}/")
            finally:
                process.kill()


@pytest.fixture
def study_url(pooled_database_url, make_server_url):
    return make_server_url("pooled").replace(os.environ[postgres.DATABASE_URL_VARIABLE], pooled_database_url)


def query_database(database_url, query):
    with psycopg.connect(database_url, autocommit=True, application_name="other") as connection:
        return connection.execute(query).fetchall()


@pytest.mark.slow
def test_consecutive_clients_label_same_study(study_url, run_labeler):
    assert run_labeler("init", "reactions.csv", "--goal", "yield:max", "--study", study_url).exit_code == 0
    for _ in range(3):
        with Study.open(study_url) as study:
            label_rows(study, 7)
    assert run_labeler("status", study_url, "--json").json["spent"] == 21


@pytest.mark.slow
def test_session_state_does_not_leak_to_server_connection(study_url, pooled_database_url):
    settings_query = "SELECT name, setting FROM pg_settings WHERE source = 'session'"
    settings_before = query_database(pooled_database_url, settings_query)
    with Study.create(study_url, "reactions.csv", ["yield:max"]) as study:
        label_rows(study, 7)
        assert query_database(pooled_database_url, settings_query) == settings_before
        assert query_database(pooled_database_url, "SELECT name FROM pg_prepared_statements") == []


@pytest.mark.slow
def test_retry_after_lost_acknowledgement_saves_once(study_url, proxy):
    with Study.create(study_url, "reactions.csv", ["yield:max"]) as study:
        proxy.message_to_drop = "acknowledgement"
        with pytest.raises(StorageError, match="send the same again"):
            study.tell(1, {"yield": 5}, again=True)
        study.tell(1, {"yield": 5}, again=True)
        assert study.spent == 1


def test_error_reports_wrong_password(study_url):
    with pytest.raises(StorageError, match="is wrong or missing"):
        Study.open(f"{study_url}&password=wrong")
