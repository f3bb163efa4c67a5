import io
import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from labeler import Study
from labeler.cli import main
from tests.support import postgres
from tests.support.commands import CommandResult
from tests.support.proxy import FaultInjectingProxy
from tests.support.reactions import make_reactions


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """Run the tests in `storage/` and `study/` on both backends, unless they are marked `file_only`."""
    test = metafunc.definition
    package_name = test.path.relative_to(Path(__file__).parent).parts[0]
    if package_name not in ("storage", "study") or test.get_closest_marker("file_only"):
        return
    if "database_backend" in metafunc.fixturenames:
        metafunc.parametrize("database_backend", ["sqlite", "postgresql"], indirect=True)


@pytest.fixture
def working_directory(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    """Change to a temporary directory that contains reactions.csv, and return its path."""
    monkeypatch.chdir(tmp_path)
    make_reactions().write_csv("reactions.csv")
    return tmp_path


@pytest.fixture
def database_backend(request: pytest.FixtureRequest) -> str:
    """Return "sqlite" or "postgresql"."""
    return getattr(request, "param", "sqlite")


@pytest.fixture
def make_server_url(
    tmp_path_factory: pytest.TempPathFactory, monkeypatch: pytest.MonkeyPatch
) -> Callable[[str], str]:
    """Return a function from a study name to a PostgreSQL URL unique to this test. Skip without a server."""
    if postgres.DATABASE_URL_VARIABLE not in os.environ:
        pytest.skip("requires the PostgreSQL server that `make test-all` starts")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
    database_url = os.environ[postgres.DATABASE_URL_VARIABLE]
    prefix = secrets.token_hex(4)
    return lambda study_name: postgres.make_study_url(database_url, prefix + study_name)


@pytest.fixture
def proxy(make_server_url: Callable[[str], str], working_directory: Path) -> Iterator[FaultInjectingProxy]:
    """Yield a proxy in front of the PostgreSQL server. Connections to its `study_url` pass through it."""
    direct_url = make_server_url("study")
    server_port = urlsplit(direct_url).port
    with closing(FaultInjectingProxy(server_port)) as proxy:
        proxy.study_url = direct_url.replace(f":{server_port}/", f":{proxy.port}/")
        yield proxy


@pytest.fixture
def study_location(
    database_backend: str, working_directory: Path, request: pytest.FixtureRequest
) -> Callable[[str], str]:
    """Return a function from a study name to its file path or URL, depending on `database_backend`."""
    if database_backend == "postgresql":
        return request.getfixturevalue("make_server_url")
    return str


@pytest.fixture
def create_study(study_location: Callable[[str], str]) -> Iterator[Callable[..., Study]]:
    """Yield a function that returns a new study, by default one that maximises `yield` in reactions.csv.

    The studies are closed after the test.
    """
    with ExitStack() as stack:

        def create(table="reactions.csv", path="reactions.labels.db", **options) -> Study:
            if not options.get("compare"):
                options.setdefault("goals", {"yield": "max"})
            location = study_location(path) if path else path
            return stack.enter_context(Study.create(location, table, **options))

        yield create


@pytest.fixture
def run_labeler(
    working_directory: Path, capsys: pytest.CaptureFixture[str], monkeypatch: pytest.MonkeyPatch
) -> Callable[..., CommandResult]:
    """Return a function that runs a labeler command in this process and returns its `CommandResult`."""

    def run_command(*arguments: object, stdin: str = "") -> CommandResult:
        monkeypatch.setattr("sys.stdin", io.StringIO(stdin))
        # Discard earlier output.
        capsys.readouterr()
        exit_code = main([str(argument) for argument in arguments])
        captured = capsys.readouterr()
        return CommandResult(exit_code, captured.out, captured.err)

    return run_command
