"""Opening and copying a study that already exists."""

from labeler.core.strategies import resolve_strategy
from labeler.core.strategies.strategy import Strategy
from labeler.errors import LabelerError
from labeler.storage import Store, create_store, has_study, open_store
from labeler.storage.location import StudyLocation
from labeler.study.sessions.session import Session


def open_session(location: StudyLocation, strategy: Strategy | None) -> Session:
    """Open the study at `location`, and register `strategy`, whose name must be the stored one."""
    if strategy is None:
        return Session(open_store(location))
    strategy = resolve_strategy(strategy)
    session = Session(open_store(location))
    session.register_strategy(strategy)
    with session.begin_read():
        stored_name = session.settings.plan.strategy
    if strategy.name != stored_name:
        session.close()
        raise LabelerError(
            f"The study's strategy is {stored_name!r}, not {strategy.name!r}; "
            "open it without one, and call set(strategy=...)."
        )
    return session


def copy_study(session: Session, destination: StudyLocation) -> None:
    """Copy the whole study of `session` to `destination`, which must not hold a study."""
    if has_study(destination):
        raise LabelerError(f"{destination} already exists, and a copy replaces nothing; choose another name.")
    contents = session.read_contents()

    def populate_store(store: Store) -> None:
        with store.begin_transaction(write=True):
            store.add_contents(contents)

    create_store(destination, populate_store, source_location=session.store.location).close()
