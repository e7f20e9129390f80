"""Keeps this process's Airflow, and the cloud, in the state that the deploy left."""

import json
import os
from contextlib import contextmanager
from pathlib import Path

from airflow.models.pool import Pool
from airflow.models.variable import Variable
from sqlalchemy import select

from harness.runs import database

DAGS_FOLDER = Path(os.environ["DAGS_FOLDER"])


def apply_deployed_settings():
    """Sets the variables and pools that the deploy sent to Composer."""
    with database() as session:
        stored = {variable.key: variable.val for variable in session.scalars(select(Variable))}
    for key, value in json.loads(os.environ["DEPLOYED_VARIABLES"]).items():
        if stored.get(key) != value:
            Variable.set(key, value)
    for name, pool in json.loads(os.environ["DEPLOYED_POOLS"]).items():
        Pool.create_or_update_pool(name, int(pool["slots"]), pool["description"], include_deferred=False)


@contextmanager
def isolated(cloud):
    """Starts with an empty log. Afterwards BigQuery and the variables are put back, and new objects go."""
    cloud.reset()
    restore = cloud.checkpoint()
    try:
        yield
        assert [request for request in cloud.requests() if request.get("unsupported")] == []
    finally:
        restore()
        cloud.reset()
        apply_deployed_settings()
