"""Airflow's long-running components and its command line, each as a function for a forked process to call.

Airflow's modules are imported by name as they are needed: the two versions have different ones, and importing
any of them reads the settings.
"""

import asyncio
import socket
import sys
from collections.abc import Callable
from contextlib import nullcontext
from importlib import import_module as module
from typing import Any

from local_airflow import gate, google_clients, parsing, shortcuts, wakeups, warm_up
from local_airflow.versions import AIRFLOW_2

# Imported once before the scheduler forks, where each task and each parse would take seconds over them.
TASK_IMPORTS = [
    "airflow.decorators" if AIRFLOW_2 else "airflow.sdk.execution_time.task_runner",
    "airflow.cli.commands.task_command",
    "airflow.cli.commands.variable_command",
    "airflow.providers.common.compat.sdk",
    "airflow.providers.google.cloud.hooks.gcs",
    "airflow.providers.google.cloud.operators.bigquery",
    "airflow.providers.standard.operators.bash",
    "airflow.providers.standard.operators.python",
]


def load_airflow() -> None:
    """Import what every component needs. Airflow reads its settings from the environment at this point."""
    shortcuts.tune_sqlite()
    google_clients.use_local_cloud()
    module("airflow.__main__")
    module("airflow.models").import_all_models()
    module("airflow.providers_manager").ProvidersManager().initialize_providers_configuration()


def load_for_components() -> None:
    """Do once what each component would do as it starts."""
    if AIRFLOW_2:
        shortcuts.pool_connections()
    wakeups.ring_after_commits()
    module("sqlalchemy.orm").configure_mappers()
    module("airflow.cli.cli_parser").get_parser()
    if not AIRFLOW_2:
        shortcuts.serve_newest_task_api_only()


def load_task_imports() -> None:
    for name in TASK_IMPORTS:
        module(name)


def run_cli(*args: str) -> None:
    sys.argv = ["airflow", *args]
    module("airflow.__main__").main()


def create_web_app() -> Any:
    if AIRFLOW_2:
        shortcuts.trust_api_description()
        shortcuts.load_permissions_once()
        return module("airflow.www.app").create_app()
    return module("airflow.api_fastapi.main").app


def one_writer_at_a_time(app: Any) -> Any:
    """Airflow 3 writes its audit log on the event loop. While that waits for SQLite's one write lock, the
    request that holds the lock can never commit.
    """
    writing = asyncio.Lock()

    async def serve(scope: dict[str, Any], receive: Any, send: Any) -> None:
        async with nullcontext() if scope.get("method", "GET") == "GET" else writing:
            await app(scope, receive, send)

    return serve


def serve_web(listener: socket.socket) -> None:
    """Serve the UI and the REST API from one process, on a socket that is already bound."""
    app = create_web_app()
    if AIRFLOW_2:
        host, port = listener.getsockname()
        module("werkzeug.serving").make_server(
            host, port, gate.gated_wsgi(app), threaded=True, fd=listener.fileno()
        ).serve_forever()
    else:
        uvicorn = module("uvicorn")
        config = uvicorn.Config(gate.gated_asgi(one_writer_at_a_time(app)), access_log=False, log_config=None)
        uvicorn.Server(config).run(sockets=[listener])


def process_dags() -> None:
    if AIRFLOW_2:
        shortcuts.keep_database_engine()
        shortcuts.skip_unused_permissions()
        warm_up.warm_up_parsing()
    parsing.prepare_processor()
    if not AIRFLOW_2:
        return run_cli("dag-processor")
    # Airflow 2's command refuses SQLite, though the processor works on it once it has a write-ahead log.
    arguments = module("airflow.cli.cli_parser").get_parser().parse_args(["dag-processor"])
    runner = module("airflow.cli.commands.dag_processor_command")._create_dag_processor_job_runner(arguments)
    module("airflow.jobs.job").run_job(job=runner.job, execute_callable=runner._execute)


# The log servers would listen on every interface, and the logs are on this disk anyway.
def schedule() -> None:
    wakeups.let_bell_wake_scheduler()
    if AIRFLOW_2:
        wakeups.slow_scheduler_while_busy()
        shortcuts.keep_database_engine()
        shortcuts.name_logs_cheaply()
        shortcuts.skip_usage_metrics()
        warm_up.warm_up_tasks()
    run_cli("scheduler", "--skip-serve-logs")


def run_triggers() -> None:
    # It starts with the first task that is deferred, and leaves the bell rung in case it is restarted.
    wakeups.TRIGGERER.wait()
    wakeups.TRIGGERER.ring()
    run_cli("triggerer", "--skip-serve-logs")


WORKERS: dict[str, Callable[[], None]] = {
    "dag-processor": process_dags,
    "scheduler": schedule,
    "triggerer": run_triggers,
}
