"""Imports Airflow once, then forks its components and any commands from that one process.

Requests come as JSON lines on standard input, and replies go to descriptor 3. When the input closes,
everything that was started here ends.
"""

import contextlib
import gc
import json
import multiprocessing
import os
import select
import signal
import socket
import sys
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NoReturn

import psutil

from local_airflow import components, inspection, parsing, plugins, variables, wakeups

REPLIES = 3
MOST_RESTARTS = 3
PROGRAMS: dict[str, Callable[..., None]] = {
    "airflow": components.run_cli,
    "inspect": inspection.write_report,
    "parse": parsing.parse,
    "plugin-files": plugins.write_loaded_files,
    "save-variables": variables.save,
    "restore-variables": variables.restore,
}


def reply(**message: Any) -> None:
    os.write(REPLIES, json.dumps(message).encode() + b"\n")


def fork(work: Callable[[], None], output_file: str) -> int:
    """Run `work` in a child whose output goes to a file, and return the child's id."""
    sys.stdout.flush()
    if child := os.fork():
        return child
    exit_code = 1
    try:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        os.close(REPLIES)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        output = os.open(output_file, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        os.dup2(output, 1)
        os.dup2(output, 2)
        work()
        exit_code = 0
    except SystemExit as exit_request:
        if isinstance(exit_request.code, str):
            print(exit_request.code, file=sys.stderr)
        else:
            exit_code = exit_request.code or 0
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(exit_code)


def end_everything(*_signal: object) -> NoReturn:
    """Airflow puts tasks in process groups of their own, so they are found by descent instead."""
    family = psutil.Process().children(recursive=True)
    for process in family:
        with contextlib.suppress(psutil.Error):
            process.suspend()
    for process in {*family, *psutil.Process().children(recursive=True)}:
        with contextlib.suppress(psutil.Error):
            process.kill()
    os._exit(0)


def preload(load: Callable[[], None]) -> None:
    """Modules last for good, so collecting garbage among them only costs time, here and after each fork."""
    gc.disable()
    load()
    gc.freeze()
    gc.enable()


class Supervisor:
    def __init__(self, log_folder: str) -> None:
        self.log_folder = log_folder
        self.components: dict[int, tuple[str, Callable[[], None]]] = {}
        self.commands: dict[int, int] = {}
        self.restarts: Counter[str] = Counter()

    def start_part(self, name: str, work: Callable[[], None]) -> None:
        self.components[fork(work, os.path.join(self.log_folder, f"{name}.log"))] = (name, work)

    def start_command(self, request: dict[str, Any]) -> None:
        work = partial(PROGRAMS[request["program"]], *request["args"])
        self.commands[fork(work, request["outputFile"])] = request["id"]

    def collect_ended(self) -> None:
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            child, status = ended
            if child in self.commands:
                reply(id=self.commands.pop(child), exitCode=os.waitstatus_to_exitcode(status))
            elif child in self.components:
                name, work = self.components.pop(child)
                self.restarts[name] += 1
                if self.restarts[name] > MOST_RESTARTS:
                    reply(failedPart=name)
                    end_everything()
                self.start_part(name, work)

    def requests(self) -> Iterator[dict[str, Any]]:
        unfinished = b""
        while True:
            self.collect_ended()
            if not select.select([0], [], [], 0.01 if self.commands else 0.5)[0]:
                continue
            if not (received := os.read(0, 1 << 16)):
                return
            *lines, unfinished = (unfinished + received).split(b"\n")
            yield from map(json.loads, lines)


def main(log_folder: str) -> None:
    signal.signal(signal.SIGTERM, end_everything)
    multiprocessing.set_start_method("fork")
    listener = socket.create_server(("127.0.0.1", 0))
    port = listener.getsockname()[1]
    os.environ["AIRFLOW__CORE__EXECUTION_API_SERVER_URL"] = f"http://127.0.0.1:{port}/execution/"

    supervisor = Supervisor(log_folder)
    supervisor.start_part("database", wakeups.hold_database_open)
    preload(components.load_airflow)
    reply(readsPlugins=True)
    preload(components.load_for_components)
    supervisor.start_part("webserver", partial(components.serve_web, listener))
    preload(components.load_task_imports)
    preload(inspection.warm_up)
    for name, work in components.WORKERS.items():
        supervisor.start_part(name, work)
    # A processor that is started again has been asked already.
    os.environ.pop(parsing.WHEN_ASKED, None)
    reply(port=port)
    for request in supervisor.requests():
        supervisor.start_command(request)


if __name__ == "__main__":
    try:
        main(sys.argv[1])
    except Exception:
        traceback.print_exc()
    end_everything()
