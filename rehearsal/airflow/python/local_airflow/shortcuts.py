"""Spares Airflow waits and repeated work that change nothing here."""

import os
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


def pool_connections() -> None:
    """Airflow 2 opens SQLite anew for every session, and each time SQLite reads the whole schema."""
    settings: Any = module("airflow.settings")
    settings.configure_orm(pool_class=module("sqlalchemy.pool").QueuePool)
    engine = settings.engine
    # As with no pool, a thread never waits for a connection.
    engine.pool._max_overflow = -1

    def allow_any_thread(_dialect: Any, _record: Any, _arguments: Any, options: dict[str, Any]) -> None:
        options["check_same_thread"] = False

    module("sqlalchemy.event").listen(engine, "do_connect", allow_any_thread)
    # SQLite's locks go wrong in a process that inherits an open connection.
    os.register_at_fork(before=engine.dispose)


def keep_database_engine() -> None:
    """Airflow 2 builds new engines in each task and parse, and compiles its queries again for each.

    That is to be rid of pooled connections, which here are closed before any fork.
    """
    settings: Any = module("airflow.settings")
    settings.configure_orm = settings.dispose_orm = lambda *_args, **_options: None


def name_logs_cheaply() -> None:
    """Three times in each task, Airflow 2 compiles the log name's template and builds a whole context."""
    handler: Any = module("airflow.utils.log.file_task_handler")
    # A stack's own template is not used here.
    text = module("airflow.configuration").conf.get_default_value("logging", "log_filename_template")
    render = handler.parse_template_string(text)[1].render
    handler.FileTaskHandler._render_filename = lambda _self, ti, try_number: render(
        ti=ti, try_number=try_number
    )


def skip_usage_metrics() -> None:
    """Nothing here collects the gauges of a task's memory and CPU."""
    runner: Any = module("airflow.task.task_runner.standard_task_runner").StandardTaskRunner
    runner._read_task_utilization = lambda _self: None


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
