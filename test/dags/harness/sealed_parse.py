"""Parses the deployed DAGs with the network and Airflow's look-ups made to fail."""

import socket
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from unittest.mock import patch

from airflow.models.variable import Variable as StoredVariable
from airflow.providers.common.compat.sdk import BaseHook, Variable

from harness.environment import DAGS_FOLDER
from harness.versions import DagBag, parse_dags

FORBIDDEN = [
    (socket.socket, "connect"),
    (socket, "getaddrinfo"),
    (Variable, "get"),
    (StoredVariable, "get"),
    (BaseHook, "get_connection"),
]


@dataclass(frozen=True)
class Parse:
    bag: DagBag
    attempts: list[str]
    """The forbidden calls that were made, even if a DAG file swallowed the error."""
    imported: set[str]
    """The modules that the parse was the first to import."""


def parse_sealed():
    attempts = []

    def refusal(name):
        def refuse(*_arguments, **_options):
            attempts.append(name)
            raise RuntimeError(f"{name} was called while parsing")

        return refuse

    already_imported = set(sys.modules)
    with ExitStack() as seal:
        for owner, name in FORBIDDEN:
            seal.enter_context(patch.object(owner, name, refusal(name)))
        bag = parse_dags(DAGS_FOLDER)
    return Parse(bag, attempts, set(sys.modules) - already_imported)
