"""Finds the files that Airflow's components hold in memory because a plugin imported them."""

import json
import os
import sys
from importlib import import_module as module
from pathlib import Path


def write_loaded_files(report_file: str) -> None:
    """They are named as objects of the bucket. Call it in a process that ends afterwards."""
    module("airflow.plugins_manager").ensure_plugins_loaded()
    bucket = Path(os.environ["LOCAL_AIRFLOW_GCS_FOLDER"])
    # Through the module's dictionary, since some modules import more when an attribute is missing.
    files = [getattr(loaded, "__dict__", {}).get("__file__") for loaded in list(sys.modules.values())]
    paths = [Path(file) for file in files if isinstance(file, str)]
    names = [str(path.relative_to(bucket)) for path in paths if path.is_relative_to(bucket)]
    Path(report_file).write_text(json.dumps(names))
