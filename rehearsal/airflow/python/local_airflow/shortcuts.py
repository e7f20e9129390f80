"""Spares Airflow waits and repeated work that change nothing here."""

from functools import cache
from importlib import import_module as module
from typing import Any


def tune_sqlite() -> None:
    from sqlalchemy import event
    from sqlalchemy.engine import Engine
    from sqlalchemy.ext.compiler import compiles
    from sqlalchemy.sql.functions import now

    def skip_disk_syncs(connection: Any, _record: Any) -> None:
        connection.cursor().execute("PRAGMA synchronous=OFF")

    event.listen(Engine, "connect", skip_disk_syncs)
    # SQLite's own clock has whole seconds, so the scheduler would take a new run to be in the future.
    compiles(now, "sqlite")(lambda *_args, **_options: "strftime('%Y-%m-%d %H:%M:%f999', 'now')")


def keep_database_engine() -> None:
    """Airflow 2 builds new engines in each task and parse, and compiles its queries again for each.

    That is to be rid of pooled connections, and SQLite's engine has no pool.
    """
    settings: Any = module("airflow.settings")
    settings.configure_orm = settings.dispose_orm = lambda *_args, **_options: None


def trust_api_description() -> None:
    """Airflow 2 checks its own OpenAPI file at each start."""
    specification: Any = module("connexion.spec").Specification
    specification._validate_spec = classmethod(lambda *_args: None)


def load_permissions_once() -> None:
    """Every caller is the same administrator, whose permissions cost more to load than most requests."""
    user: Any = module("airflow.providers.fab.auth_manager.models.anonymous_user").AnonymousUser
    load = user.perms.fget
    loaded = cache(lambda: load(user()))
    user.perms = property(lambda _self: loaded())


def serve_newest_task_api_only() -> None:
    """Airflow 3 spends seconds on the older versions of its API for tasks, which no task here speaks."""
    cadwyn = module("cadwyn")
    versions: Any = module("airflow.api_fastapi.execution_api.versions")
    newest = cadwyn.Version(versions.bundle.versions[0].value)
    versions.bundle = cadwyn.VersionBundle(cadwyn.HeadVersion(), newest)
    routes = module("airflow.api_fastapi.execution_api.routes").execution_api_router.routes
    retired = module("cadwyn.route_generation")._DELETED_ROUTE_TAG
    routes[:] = [route for route in routes if retired not in route.tags]


def skip_unused_permissions() -> None:
    """Half of a first parse in Airflow 2 goes on permissions that matter only to `access_control`."""
    bag: Any = module("airflow.models.dagbag").DagBag
    sync = bag._sync_perm_for_dag
    bag._sync_perm_for_dag = staticmethod(lambda dag, **options: dag.access_control and sync(dag, **options))
