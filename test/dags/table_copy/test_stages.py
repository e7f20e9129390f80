"""The shape that a long list takes: every export, then every copy, then every load."""

import pytest
from airflow.models.variable import Variable
from table_copy.copies import Copies, results_of, summary_of

pytestmark = pytest.mark.both_airflows


@pytest.fixture
def copies(cloud, dags):
    return Copies(cloud, dags["bq_copy_staged"], variable_prefix="staged_")


def test_a_table_that_fails_at_any_step_stops_no_other(copies, cloud):
    first, unexported, uncopied, unloaded, last = (copies.add(150) for _ in range(5))
    old_targets = [copies.give_old_target(pair) for pair in (unexported, uncopied, unloaded)]
    cloud.inject("job.extract", "fail-operation", body=unexported.name, message="No export.")
    cloud.inject("storage.objects.rewrite", 400, url=uncopied.name, message="No copy.")
    cloud.inject("job.load", "fail-operation", body=unloaded.name, message="No load.")

    run = copies.run()

    assert (run.state, results_of(run)) == ("failed", ["copied", "failed", "failed", "failed", "copied"])
    copies.assert_copied(run, first, last)
    for pair, old, step in zip(
        (unexported, uncopied, unloaded), old_targets, ("export", "copy", "load"), strict=True
    ):
        assert cloud.table(pair.target) == old
        assert f"No {step}." in summary_of(run, pair)["note"]
    assert run.task("table.load", 2).rendered_map_index == last.target


def test_only_changed_tables_reach_the_later_stages_even_after_a_clear(copies):
    _, changed, _ = (copies.add() for _ in range(3))
    run = copies.run()
    copies.assert_copied(run)

    copies.fill(changed, 7)
    run.clear("start").finish()
    assert (run.state, results_of(run)) == ("success", ["unchanged", "copied", "unchanged"])
    assert summary_of(run, changed)["rows"] == 7
    copies.assert_copied(run, changed)

    for again in (run.clear("start").finish(), copies.run()):
        assert (again.state, results_of(again)) == ("success", ["unchanged"] * 3)
        assert "failed" not in again.states().values()
    assert results_of(copies.run(force=True, tables=[changed.source])) == ["copied"]


def test_a_cleared_run_that_cannot_start_loads_no_earlier_export(copies, cloud):
    pair = copies.add()
    cloud.inject("job.load", "fail-operation")
    run = copies.run()
    Variable.set("staged_gcs_source_bucket", "gs://wrong")

    assert run.clear("start").finish().state == "failed"
    assert "No table was copied" in run.error("end")
    assert pair.target not in cloud.table_names()
