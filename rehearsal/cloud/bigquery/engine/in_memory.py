"""Sets the emulator up to work in memory, with no way to a file or the network.

Left alone, it keeps each project in DuckLake, where a lookup costs more with every table that ever existed.
"""

import functools
import importlib.util
from pathlib import Path
from typing import Any

import duckdb
from local_bigquery.catalog import metadata
from local_bigquery.engine import database
from local_bigquery.models import Dataset, Table
from local_bigquery.sql import native
from local_bigquery.sql.dialect import FUNCTIONS, MACRO

Keys = tuple[str, ...]


def link_extension(connection: Any, name: str) -> None:
    """Puts a wheel's extension where INSTALL finds it already present."""
    package = importlib.util.find_spec(f"duckdb_extension_{name}")
    assert package and package.origin, f"the wheel duckdb-extension-{name} is not installed"
    file = next(Path(package.origin).parent.rglob("*.duckdb_extension"))
    (platform,) = connection.execute("PRAGMA platform").fetchone()
    link = Path.home() / ".duckdb" / "extensions" / file.parent.name / platform / file.name
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(file)


@functools.cache
def connect() -> Any:
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    # As an option of connect(), the time zone would ask for a download of the built-in ICU.
    connection.execute("SET GLOBAL TimeZone = 'UTC'")
    link_extension(connection, "spatial")
    connection.execute("ATTACH ':memory:' AS emulator; ATTACH ':memory:' AS bq")
    connection.execute(database.EMULATOR_SCHEMA)
    native.register(connection)
    for file in FUNCTIONS:
        connection.execute(MACRO.sub(r"CREATE MACRO bq.main.\1", file.read_text()))
    # SQL reaches DuckDB's own functions, such as read_text. This cannot be switched on again.
    connection.execute("SET enable_external_access = false")
    return connection


def attach(connection: Any, project: str) -> None:
    connection.execute(f"ATTACH IF NOT EXISTS ':memory:' AS {database.quote(project)}")
    database._attached.add(project)


class Metadata:
    """Holds what describes the copies in a dict, as the emulator reads it many times for each statement."""

    def __init__(self) -> None:
        self.held: dict[type, dict[Keys, Any]] = {Dataset: {}, Table: {}, metadata.Index: {}}
        # Counts changes to what only the emulator holds, such as routines.
        self.own_changes = 0
        self.list_stored, metadata.list_ = metadata.list_, self.list_
        self.save_stored, metadata.save = metadata.save, self.save
        self.delete_stored, metadata.delete = metadata.delete, self.delete

    def keys_under(self, kind: type, prefix: Keys) -> list[Keys]:
        return [keys for keys in self.held[kind] if keys[: len(prefix)] == prefix]

    def list_(self, kind: type, *prefix: str) -> list[Any]:
        if kind not in self.held:
            return list(self.list_stored(kind, *prefix)) if self.own_changes else []
        return [self.held[kind][keys] for keys in self.keys_under(kind, prefix)]

    def save(self, resource: Any, *keys: str) -> Any:
        kind = type(resource)
        if kind not in self.held:
            self.own_changes += 1
            return self.save_stored(resource, *keys)
        self.held[kind][keys] = kind.model_validate(resource.dump())
        return resource

    def delete(self, kind: type, *prefix: str) -> None:
        if kind not in self.held:
            self.own_changes += 1
            self.delete_stored(kind, *prefix)
            return
        for keys in self.keys_under(kind, prefix):
            del self.held[kind][keys]

    def datasets_in_own_use(self) -> set[Keys]:
        kinds = [name for kind, name in metadata.KINDS.items() if kind not in self.held]
        sql = " UNION ".join(f"SELECT project_id, dataset_id FROM emulator.{name}" for name in kinds)
        return set(database.fetch(sql)) if self.own_changes else set()


def install() -> Metadata:
    database._connect, database._attach = connect, attach
    database.projects = lambda: sorted(database._attached)
    connect()
    return Metadata()
