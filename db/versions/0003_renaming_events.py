"""Allow renaming events in the log, and further fields in events and settings. No table changes.

The revision makes an earlier release refuse such a study, which it would misread.
"""

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    """Do nothing: every new field has a default, so the stored events and settings stay valid."""
