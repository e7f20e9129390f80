"""Keeps a copy of Airflow's variables, so that what one run has set can be taken back before the next."""

from contextlib import closing

from local_airflow.wakeups import connect_to_database


def save() -> None:
    with closing(connect_to_database()) as database:
        database.executescript(
            "BEGIN IMMEDIATE; DROP TABLE IF EXISTS saved_variable;"
            " CREATE TABLE saved_variable AS SELECT * FROM variable; COMMIT"
        )


def restore() -> None:
    with closing(connect_to_database()) as database:
        database.executescript(
            "BEGIN IMMEDIATE; DELETE FROM variable; INSERT INTO variable SELECT * FROM saved_variable; COMMIT"
        )
