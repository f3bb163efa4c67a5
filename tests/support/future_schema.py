"""Simulates a later release, whose additional migration rebuilds a table that foreign keys refer to."""

import shutil
from collections.abc import Callable
from pathlib import Path

from labeler.storage import migrations, schema
from labeler.utils.resources import get_resource_directory

MIGRATION_TEMPLATE = f'''
import sqlalchemy as sa
from alembic import op

revision = "later"
down_revision = "{schema.REVISION}"


def upgrade():
    op.execute("DROP VIEW labels")
    is_sqlite = op.get_bind().dialect.name == "sqlite"
    with op.batch_alter_table("events", recreate="always" if is_sqlite else "auto") as events:
        events.add_column(sa.Column("extra_column", sa.Text))
    {{final_statement}}
'''


def write_future_migrations(directory: Path, final_statement: str = "pass") -> None:
    """Copy the migrations to `directory`, and add the revision "later", which ends with `final_statement`."""
    shutil.copytree(get_resource_directory("db"), directory, ignore=shutil.ignore_patterns("__pycache__"))
    source = MIGRATION_TEMPLATE.format(final_statement=final_statement)
    (directory / "versions" / "later.py").write_text(source)


def use_future_migrations(directory: Path, set_attribute: Callable[..., None] = setattr) -> None:
    """Patch the store to use the migrations in `directory`. In a test, pass `monkeypatch.setattr`."""
    set_attribute(migrations, "get_resource_directory", lambda name: directory)
    set_attribute(schema, "REVISION", "later")
