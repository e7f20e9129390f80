"""Imports each DAG file in a process of its own, and reports its DAGs, its errors and what it depended on."""

import gc
import importlib
import json
import os
import sys
import tempfile
import traceback
import zipfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NoReturn

from local_airflow import components
from local_airflow.cores import CORES
from local_airflow.inputs import Record, Recorder
from local_airflow.preimports import Preimporter
from local_airflow.templates import read_templates
from local_airflow.variable_uses import variables_used
from local_airflow.versions import AIRFLOW_2

BUCKET = Path(os.environ["DAGS_FOLDER"]).parent
DAGS = BUCKET / "dags"
BAGS = "airflow.models.dagbag" if AIRFLOW_2 else "airflow.dag_processing.dagbag"


@cache
def warm_up() -> None:
    """Load what Airflow leaves until the first DAG is built, so that no forked process has to."""
    bag = importlib.import_module(BAGS).DagBag(str(Path(__file__).with_name("warm_up_dag.py")))
    for dag in bag.dags.values():
        dag.get_template_env()
    importlib.import_module("jinja2.meta")


def dag_files(names: Sequence[str]) -> list[str]:
    """Those that Airflow would import, by .airflowignore and safe mode."""
    from airflow.configuration import conf
    from airflow.utils.file import might_contain_dag

    discovery = importlib.import_module(
        "airflow.utils.file" if AIRFLOW_2 else "airflow._shared.module_loading.file_discovery"
    )
    paths = {str(BUCKET / name): name for name in names}
    # Airflow's own search is slow in a large folder, and only these files make it leave anything out.
    if any(
        (BUCKET / up / ".airflowignore").is_file() for up in {up for n in names for up in Path(n).parents}
    ):
        syntax = conf.get("core", "dag_ignore_file_syntax")
        kept = set(discovery.find_path_from_directory(str(DAGS), ".airflowignore", syntax))
        paths = {path: name for path, name in paths.items() if path in kept}
    safe_mode = conf.getboolean("core", "dag_discovery_safe_mode")
    return [
        name
        for path, name in paths.items()
        if (path.endswith(".py") or zipfile.is_zipfile(path)) and might_contain_dag(path, safe_mode)
    ]


def import_and_exit(name: str, recorder: Recorder, result_file: Path) -> NoReturn:
    try:
        recorder.record = Record()
        gc.freeze()
        gc.enable()
        try:
            bag = importlib.import_module(BAGS).DagBag(str(BUCKET / name))
            for dag in bag.dags.values():
                read_templates(dag)
            dag_ids, errors = sorted(bag.dags), list(bag.import_errors.values())
        except BaseException:
            dag_ids, errors = [], [traceback.format_exc(limit=-2)]
        record = recorder.take()
        result = {
            "dags": dag_ids,
            "errors": [message.replace(f"{BUCKET}/", "") for message in errors],
            "inputs": sorted({name, *record.read}),
            "written": sorted(record.written),
            "untracked": record.untracked,
        }
        result_file.write_text(json.dumps(result))
    finally:
        os._exit(0)


def result_of(name: str, result_file: Path, status: int) -> dict[str, Any]:
    if result_file.exists():
        return dict(json.loads(result_file.read_text()))
    code = os.waitstatus_to_exitcode(status)
    ending = f"signal {-code}" if code < 0 else f"exit code {code}"
    error = f"Its import ended the process, with {ending}."
    return {"dags": [], "errors": [error], "inputs": [name], "written": [], "untracked": None}


def import_each(names: Sequence[str], recorder: Recorder, scratch: Path) -> dict[str, dict[str, Any]]:
    with recorder.paused():
        preimporter = Preimporter(BUCKET) if len(names) > 1 else None
    running: dict[int, int] = {}
    statuses: dict[int, int] = {}

    def wait_until(at_most: int) -> None:
        while len(running) > at_most:
            child, status = os.wait()
            if child in running:
                statuses[running.pop(child)] = status

    for index, name in enumerate(names):
        if preimporter:
            warm_up()
            with recorder.paused():
                modules = list(preimporter.new_imports(BUCKET / name))
            preimporter.load(modules)
        wait_until(CORES - 1)
        if not (child := os.fork()):
            import_and_exit(name, recorder, scratch / str(index))
        running[child] = index
    wait_until(0)
    return {name: result_of(name, scratch / str(index), statuses[index]) for index, name in enumerate(names)}


def report(only_files: Sequence[str], recorder: Recorder) -> dict[str, Any]:
    """`DagReport` in ../../dag-report.ts describes it."""
    if str(DAGS) not in sys.path:
        sys.path.append(str(DAGS))
    with recorder.paused():
        paths = [BUCKET / name for name in only_files] or DAGS.rglob("*")
        files = sorted({path for path in paths if path.is_relative_to(DAGS) and path.is_file()})
        names = [str(path.relative_to(BUCKET)) for path in files]
        variables = [
            {"key": key, "file": name, "line": line}
            for name in names
            for key, line in variables_used(BUCKET / name)
        ]
        to_import = dag_files(names)
    with tempfile.TemporaryDirectory(dir=os.environ["AIRFLOW_HOME"]) as scratch:
        results = import_each(to_import, recorder, Path(scratch))

    common = recorder.take()
    written = [name for result in results.values() for name in result["written"]]
    for result in results.values():
        if common.untracked:
            result["untracked"] = f"comes after a plugin or a setting's module that {common.untracked}"
        elif any(f"{name}/".startswith(read) for name in written for read in result["inputs"]):
            result["untracked"] = result["untracked"] or "reads what another file's import writes"
    return {
        "dags": [{"id": dag_id, "file": name} for name in results for dag_id in results[name]["dags"]],
        "importErrors": [
            {"file": name, "message": text} for name in results for text in results[name]["errors"]
        ],
        "variablesUsed": variables,
        "inputs": {name: result["inputs"] for name, result in results.items()},
        "commonInputs": sorted(common.read),
        "untracked": {name: result["untracked"] for name, result in results.items() if result["untracked"]},
        "notImported": [name for name in names if name.endswith((".py", ".zip")) and name not in results],
    }


def write_report(report_file: str, *only_files: str, recorder: Recorder | None = None) -> None:
    """Report on the files under dags/ that are named, as `dags/report.py`, or on all.

    Call it in a process that ends afterwards.
    """
    # Airflow 3 otherwise keeps a DAG file that reads a variable away from the database.
    os.environ["_AIRFLOW_PROCESS_CONTEXT"] = "server"
    # All that this process loads lasts until it ends.
    gc.disable()
    Path(report_file).write_text(json.dumps(report(only_files, recorder or Recorder(str(BUCKET)))))


def main(report_file: str, names_file: str) -> None:
    gc.disable()
    recorder = Recorder(str(BUCKET))
    components.load_airflow()
    write_report(report_file, *json.loads(Path(names_file).read_text()), recorder=recorder)
    # Unloading Airflow takes a second, and achieves nothing.
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
