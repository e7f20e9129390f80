"""Which Airflow this is."""

from importlib.metadata import version

AIRFLOW_2 = version("apache-airflow").startswith("2.")
