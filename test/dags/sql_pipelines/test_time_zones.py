from datetime import date, timedelta

import pendulum
import pytest
from airflow.timetables.base import TimeRestriction
from airflow.timetables.interval import CronDataIntervalTimetable
from jinja2 import UndefinedError

from composer_stack.run_dates import date_filters, date_preamble
from harness import versions
from harness.runs import Run

pytestmark = pytest.mark.both_airflows


def scheduled_intervals(timetable, first, count):
    restriction, interval = TimeRestriction(earliest=first, latest=None, catchup=True), None
    for _ in range(count):
        info = timetable.next_dagrun_info(last_automated_data_interval=interval, restriction=restriction)
        yield (interval := info.data_interval)


def test_the_run_at_half_past_midnight_in_tokyo_processes_the_day_that_has_ended_there(cloud, dags):
    dag = dags["scheduled_sql_tokyo"]
    timetable = versions.as_scheduler_sees(dag).timetable
    [interval] = scheduled_intervals(timetable, pendulum.datetime(2024, 4, 30), 1)
    assert interval.end == pendulum.datetime(2024, 5, 2, 0, 30, tz="Asia/Tokyo")

    run = Run.trigger(dag, logical_date=interval.start).finish()

    assert run.state == "success", run.errors
    [row] = cloud.table("scratch.dates")["rows"]
    assert row == {
        "day": "2024-05-01",
        "compact": "20240501",
        "moment": "2024-05-01T00:30:00+09:00",
        "ends": "01 00:30",
    }


def test_a_run_with_no_date_takes_the_day_in_the_zone(cloud, dags):
    before = pendulum.now("Asia/Tokyo").to_date_string()
    run = Run.trigger(dags["scheduled_sql_tokyo"]).finish()
    assert run.state == "success", run.errors
    assert (
        before
        <= cloud.table("scratch.dates")["rows"][0]["day"]
        <= pendulum.now("Asia/Tokyo").to_date_string()
    )


def template(dags, zone, text):
    jinja = dags["scheduled_sql_tokyo"].get_template_env().overlay()
    jinja.filters = jinja.filters | date_filters(zone)
    return jinja.from_string(date_preamble(zone) + text)


# In each, the clocks skip or repeat that time of day. London is at UTC for half of the year.
@pytest.mark.parametrize(
    ("name", "cron"),
    [
        ("America/Santiago", "0 0 * * *"),
        ("America/Santiago", "30 23 * * *"),
        ("America/Havana", "30 0 * * *"),
        ("America/New_York", "30 1 * * *"),
        ("America/New_York", "30 2 * * *"),
        ("Europe/London", "@daily"),
    ],
)
def test_a_daily_schedule_gives_each_day_of_a_year_once_across_daylight_saving(dags, name, cron):
    zone = pendulum.timezone(name)
    ds = template(dags, zone, "{{ ds }}")
    intervals = scheduled_intervals(CronDataIntervalTimetable(cron, zone), zone.datetime(2025, 1, 1), 365)
    days = [ds.render(dag_run={"logical_date": interval.start}) for interval in intervals]
    assert days == [str(date(2025, 1, 1) + timedelta(days=count)) for count in range(365)]


def test_a_date_that_airflow_has_only_in_utc_is_an_error_and_not_the_wrong_day(dags):
    yesterday = template(dags, pendulum.timezone("Asia/Tokyo"), "{{ yesterday_ds }}")
    with pytest.raises(UndefinedError, match="yesterday_ds only in UTC"):
        yesterday.render(dag_run={"logical_date": pendulum.datetime(2024, 5, 1)}, yesterday_ds="2024-04-30")
