"""Members of the role that owns the database, with each kind of membership."""

import os
import secrets

import psycopg
import pytest

from labeler import StorageError, Study
from tests.support import postgres
from tests.support.future_schema import use_future_migrations, write_future_migrations
from tests.support.reactions import label_rows

# The attribute of each user, and the options of its membership.
MEMBERSHIPS = {
    "plain": ("", ""),
    "noinherit": ("NOINHERIT", ""),
    "noset": ("", "WITH SET FALSE"),
    "adminonly": ("", "WITH ADMIN TRUE, SET FALSE, INHERIT FALSE"),
}
PRIVILEGED_MEMBERSHIPS = ["plain", "noinherit", "noset"]


class Team:
    """A role, and a database of the same name that it owns."""

    def __init__(self, connection):
        self.name = f"team{secrets.token_hex(4)}"
        self.execute = connection.execute
        self._server_version = connection.info.server_version
        self.execute(f"CREATE ROLE {self.name}")
        self.execute(f"CREATE DATABASE {self.name} OWNER {self.name}")

    def add_user(self, membership, can_create=False):
        """Create a user with `membership`, and return the study URL with that user's credentials."""
        attribute, options = MEMBERSHIPS[membership]
        if options and self._server_version < 160000:
            pytest.skip("membership options need PostgreSQL 16")
        user = f"user{secrets.token_hex(4)}"
        password = secrets.token_hex(8)
        self.execute(f"CREATE USER {user} {attribute} PASSWORD '{password}'")
        self.execute(f"GRANT {self.name} TO {user} {options}")
        if can_create:
            self.execute(f"GRANT CREATE ON DATABASE {self.name} TO {user}")
        database_url = os.environ[postgres.DATABASE_URL_VARIABLE]
        return f"{database_url}?study=a&dbname={self.name}&user={user}&password={password}"


@pytest.fixture
def team(make_server_url, working_directory):
    with psycopg.connect(os.environ[postgres.DATABASE_URL_VARIABLE], autocommit=True) as connection:
        yield Team(connection)


def create_server_study(study_url):
    return Study.create(study_url, "reactions.csv", ["yield:max"])


def use_later_release(working_directory, monkeypatch):
    write_future_migrations(working_directory / "db")
    use_future_migrations(working_directory / "db", monkeypatch.setattr)


@pytest.mark.slow
@pytest.mark.parametrize("creator", PRIVILEGED_MEMBERSHIPS)
@pytest.mark.parametrize("colleague", PRIVILEGED_MEMBERSHIPS)
def test_member_can_label_study_created_by_another_member(team, creator, colleague):
    creator_url = team.add_user(creator)
    colleague_url = team.add_user(colleague)
    with create_server_study(creator_url) as study:
        label_rows(study, 1)
    for study_url in (colleague_url, creator_url):
        with Study.open(study_url) as study:
            label_rows(study, 1)
            spent = study.spent
    assert spent == 3


@pytest.mark.slow
@pytest.mark.parametrize("member", PRIVILEGED_MEMBERSHIPS)
def test_member_can_migrate_team_study(team, member, working_directory, monkeypatch):
    creator_url = team.add_user("plain")
    member_url = team.add_user(member)
    create_server_study(creator_url).close()
    use_later_release(working_directory, monkeypatch)
    for study_url in (member_url, creator_url):
        with Study.open(study_url) as study:
            assert len(label_rows(study, 1)) == 1


@pytest.mark.slow
def test_unprivileged_member_cannot_create_study(team):
    with pytest.raises(StorageError, match="rights"):
        create_server_study(team.add_user("adminonly"))
    create_server_study(team.add_user("plain")).close()


def test_unprivileged_members_study_stays_private(team, working_directory, monkeypatch):
    study_url = team.add_user("adminonly", can_create=True)
    create_server_study(study_url).close()
    use_later_release(working_directory, monkeypatch)
    with Study.open(study_url) as study:
        assert len(label_rows(study, 1)) == 1
    with pytest.raises(StorageError, match="rights"):
        Study.open(team.add_user("plain"))


@pytest.mark.slow
def test_study_created_before_membership_can_be_migrated(team, working_directory, monkeypatch):
    study_url = team.add_user("plain", can_create=True)
    user = study_url.partition("&user=")[2].partition("&")[0]
    team.execute(f"REVOKE {team.name} FROM {user}")
    create_server_study(study_url).close()
    team.execute(f"GRANT {team.name} TO {user}")
    use_later_release(working_directory, monkeypatch)
    with Study.open(study_url) as study:
        assert len(label_rows(study, 1)) == 1
