"""The control: if the local BigQuery kept every type regardless, our copy's tests would prove nothing."""

from pathlib import Path

from table_copy.copies import LAB_DAG

from harness.runs import Run
from harness.versions import parse_dags


def test_the_stock_operators_lose_timestamp_and_date(copies, cloud):
    pair = copies.list("nyc-tlc.green.trips_2014", "sales_eu.trips_2014")
    copies.write_list()
    stock = parse_dags(Path(__file__).with_name("stock_operators.py")).dags[LAB_DAG]

    run = Run.trigger(stock).finish()

    assert (run.state, run.errors) == ("success", {})
    assert len(cloud.table(pair.target)["rows"]) == 250
    assert cloud.differences(pair.source, pair.target) == [
        "column pickup_datetime is INTEGER, expected TIMESTAMP",
        "column dropoff_datetime is INTEGER, expected TIMESTAMP",
        "column service_date is STRING, expected DATE",
    ]
