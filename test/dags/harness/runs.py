"""Runs DAGs in this process with Airflow's own dependency rules, retries and clearing, but no scheduler.

Unlike with `dag.test()`, a run can stop between tasks, be cleared, and take turns with another. Retry
delays and the intervals of rescheduled sensors pass at once.
"""

import json
import multiprocessing
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from uuid import uuid4

from airflow import settings
from airflow.models.dagrun import DagRun
from airflow.models.taskinstance import clear_task_instances
from airflow.models.taskreschedule import TaskReschedule
from sqlalchemy import select, text, update

from harness import versions

# More rounds than any run needs to use up its retries; a sensor that never fires ends here.
MAX_ROUNDS = 200


@contextmanager
def database():
    """A session of its own: the one that Airflow shares within a thread is closed by the tasks."""
    with settings.Session.session_factory() as session:
        yield session
        session.commit()


@contextmanager
def default_params_kept(task):
    """A task writes its run's conf into the DAG's params, as in production it has a process to itself."""
    # A mapped task holds only values, in a plain dict.
    owners = [owner for owner in (task.dag.params, task.params) if not isinstance(owner, dict)]
    params = [owner.get_param(key) for owner in owners for key in owner]
    defaults = [param.value for param in params]
    try:
        yield
    finally:
        for param, default in zip(params, defaults, strict=True):
            param.value = default


class Run:
    def __init__(self, dag, run_id):
        self.dag, self.run_id = dag, run_id
        self.errors = {}
        """The last error of each task that has had one, by (task id, map index)."""

    @classmethod
    def trigger(cls, dag, conf=None, logical_date=None):
        """Creates a run. Nothing happens until `finish`, `until` or `step` is called."""
        run_id = f"manual__{datetime.now(UTC).isoformat()}_{uuid4().hex[:4]}"
        with database() as session:
            versions.create_run(dag, run_id, conf, logical_date, session)
        return cls(dag, run_id)

    def finish(self):
        return self.until(None)

    def until(self, task_id):
        """Runs all that can run, short of `task_id` and what waits for it."""
        for _ in range(MAX_ROUNDS):
            if not self.step(leave_out=task_id):
                return self
        raise AssertionError(f"{self.dag.dag_id} does not end: {self.states()}")

    def step(self, leave_out=None):
        """Gives each task that is ready one try. Returns whether anything has changed."""
        before = self.states()
        ready = [key for key in self._schedule() if key[0] != leave_out]
        for task_id, map_index in ready:
            self.run_task(task_id, map_index)
        return bool(ready) or self.states() != before

    def run_task(self, task_id, map_index=-1):
        """Gives one try to a task that is ready."""
        task = self.dag.get_task(task_id)
        with default_params_kept(task):
            error = versions.run_task(self.task(task_id, map_index), task)
        if error:
            self.errors[task_id, map_index] = str(error)

    @contextmanager
    def elsewhere(self, task_id, map_index=-1):
        """Runs a ready task in a fork of this process, which does not outlive the block."""
        assert self.states().get((task_id, map_index)) == "scheduled", self.errors
        # An open SQLite connection must not cross a fork.
        settings.Session.remove()
        settings.engine.dispose()
        process = multiprocessing.get_context("fork").Process(target=self.run_task, args=(task_id, map_index))
        process.start()
        try:
            yield process
        finally:
            process.kill()
            process.join()

    @contextmanager
    def killed(self, task_id, map_index=-1):
        """Kills the task as the block ends, and fails it as a scheduler would, so that it is retried."""
        with self.elsewhere(task_id, map_index):
            yield
        instance = self.task(task_id, map_index)
        instance.task = versions.as_scheduler_sees(self.dag).get_task(task_id)
        instance.handle_failure("The task was killed")

    def clear(self, task_id):
        """Clears a task and all that is downstream of it, as the UI does."""
        task_ids = {task_id, *self.dag.get_task(task_id).get_flat_relative_ids(upstream=False)}
        with database() as session:
            cleared = [each for each in self._instances(session) if each.task_id in task_ids]
            clear_task_instances(cleared, session, dag_run_state="running")
        return self

    @property
    def state(self):
        with database() as session:
            return self._row(session).state

    def states(self):
        """The state of every task, by (task id, map index)."""
        with database() as session:
            return {(each.task_id, each.map_index): each.state for each in self._instances(session)}

    def task(self, task_id, map_index=-1):
        """Airflow's record of a task, with its `state` and `try_number`."""
        with database() as session:
            return self._row(session).get_task_instance(task_id, map_index=map_index, session=session)

    def error(self, task_id, map_index=-1):
        return self.errors[task_id, map_index]

    def xcom(self, task_id, key="return_value", map_index=-1):
        query = text(
            "SELECT value FROM xcom WHERE dag_id = :dag AND run_id = :run AND task_id = :task"
            ' AND "key" = :key AND map_index = :index'
        )
        names = {"dag": self.dag.dag_id, "run": self.run_id, "task": task_id, "key": key, "index": map_index}
        with database() as session:
            value = session.scalar(query, names)
        return json.loads(value) if isinstance(value, str | bytes) else value

    def _schedule(self):
        """One pass of the scheduler's decisions. Returns the tasks that are ready."""
        with database() as session:
            long_ago = datetime.now(UTC) - timedelta(days=2)
            session.execute(update(TaskReschedule).values(reschedule_date=long_ago))
            for instance in self._instances(session):
                if instance.state == "up_for_retry":
                    instance.end_date = long_ago
            session.flush()
            row = self._row(session)
            schedulable, _ = row.update_state(session=session)
            row.schedule_tis(schedulable, session=session)
            session.commit()
            session.expire_all()
            ready = [each for each in self._instances(session) if each.state == "scheduled"]
            return sorted((each.task_id, each.map_index) for each in ready)

    def _row(self, session):
        row = session.scalar(select(DagRun).filter_by(dag_id=self.dag.dag_id, run_id=self.run_id))
        row.dag = versions.as_scheduler_sees(self.dag)
        return row

    def _instances(self, session):
        return self._row(session).get_task_instances(session=session)
