"""Reads and writes deployed versions."""

import sqlalchemy as sa

from nbrail.model.deployment import Version

from .store import Store
from .tables import versions


def add(store: Store, version: Version) -> None:
    """Gives it the next number, and makes it current."""
    of_target = versions.c.target == version.target
    with store.database.begin() as connection:
        connection.execute(versions.update().where(of_target).values(is_current=False))
        version.number = (connection.scalar(sa.select(sa.func.max(versions.c.number)).where(of_target)) or 0) + 1
        values = version.model_dump(include={"target", "number", "frozen"})
        connection.execute(versions.insert(), {**values, "is_current": True, "record": version.model_dump_json()})


def make_current(store: Store, version: Version) -> None:
    with store.database.begin() as connection:
        chosen = versions.c.number == version.number
        connection.execute(versions.update().where(versions.c.target == version.target).values(is_current=chosen))


def of_target(store: Store, target: str) -> list[Version]:
    """Newest first."""
    query = sa.select(versions.c.record, versions.c.is_current).where(versions.c.target == target)
    with store.database.connect() as connection:
        rows = connection.execute(query.order_by(versions.c.number.desc()))
        return [Version.model_validate_json(record).model_copy(update={"current": current}) for record, current in rows]


def current(store: Store, target: str) -> Version | None:
    with store.database.connect() as connection:
        record = connection.scalar(
            sa.select(versions.c.record).where(versions.c.target == target, versions.c.is_current)
        )
    return Version.model_validate_json(record) if record else None


def current_numbers(store: Store) -> dict[str, int]:
    with store.database.connect() as connection:
        query = sa.select(versions.c.target, versions.c.number).where(versions.c.is_current)
        return dict(connection.execute(query).tuples().all())
