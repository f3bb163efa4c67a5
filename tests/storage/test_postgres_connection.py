"""PostgreSQL connection options from a URL, a service file and the environment."""

import os
import socket
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from labeler import StorageError, Study
from labeler.storage import postgres_connection
from labeler.storage.location import parse_location
from tests.support import postgres


@pytest.fixture
def port(make_server_url, working_directory):
    return urlsplit(os.environ[postgres.DATABASE_URL_VARIABLE]).port


@pytest.fixture
def closed_port():
    with socket.socket() as unused_socket:
        unused_socket.bind(("127.0.0.1", 0))
        yield unused_socket.getsockname()[1]


@pytest.fixture
def write_service(port, monkeypatch):
    """Return a function that writes the service `lab`. Its `options` override the test server's."""
    monkeypatch.setenv("PGSERVICEFILE", "services.conf")

    def write_service_file(**options):
        options = {"host": "127.0.0.1", "port": port, "user": "tester", "dbname": "postgres"} | options
        lines = [f"{key}={value}\n" for key, value in options.items()]
        Path("services.conf").write_text("".join(["[lab]\n", *lines]))

    return write_service_file


def get_connection_parameters(study_url):
    with postgres_connection.connect_postgres(parse_location(study_url)) as connection:
        return connection.connection.driver_connection.info.get_parameters()


@pytest.mark.slow
def test_connection_falls_back_to_second_host(make_server_url, port, closed_port, run_labeler):
    study_url = make_server_url("a").replace(f":{port}/", f":{closed_port},127.0.0.1:{port}/")
    assert run_labeler("init", "reactions.csv", "--goal", "yield:max", "--study", study_url).exit_code == 0
    assert run_labeler("tell", study_url, 1, "yield=5").exit_code == 0


def test_ssl_true_requires_tls(make_server_url):
    with pytest.raises(StorageError, match="SSL was required"):
        Study.open(make_server_url("a") + "&ssl=true")


@pytest.mark.parametrize("query", ["&service=lab", ""])
def test_service_file_overrides_default_options(write_service, monkeypatch, query):
    write_service(connect_timeout=31, keepalives_idle=77)
    if not query:
        monkeypatch.setenv("PGSERVICE", "lab")
    parameters = get_connection_parameters(f"postgresql:///?study=a{query}")
    assert parameters["connect_timeout"] == "31"
    assert parameters["keepalives_idle"] == "77"
    assert parameters["keepalives_count"] == "3"


def test_option_precedence_is_url_then_service_file_then_environment(write_service, monkeypatch):
    write_service(connect_timeout=31, keepalives_idle=77)
    monkeypatch.setenv("PGCONNECT_TIMEOUT", "9")
    parameters = get_connection_parameters("postgresql:///?study=a&service=lab&keepalives_idle=8")
    assert parameters["connect_timeout"] == "31"
    assert parameters["keepalives_idle"] == "8"


def test_service_file_accepts_multiple_hosts(write_service, port, closed_port):
    write_service(host="127.0.0.1,127.0.0.1", port=f"{closed_port},{port}")
    assert get_connection_parameters("postgresql:///?study=a&service=lab")["port"] == str(port)


@pytest.mark.slow
def test_commit_is_synchronous_when_session_default_is_off(make_server_url, working_directory):
    study_url = make_server_url("a") + "&options=-c synchronous_commit=off"
    store = Study.create(study_url, "reactions.csv", ["yield:max"])._session.store
    with store.begin_transaction(write=True):
        assert store._execute("SHOW synchronous_commit") == ("on",)
    store.close()
