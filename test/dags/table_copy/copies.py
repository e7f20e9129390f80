"""Sets tables up for the copy DAG, and reads what became of them."""

from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from airflow.models.variable import Variable

from composer_stack.settings import read_settings
from harness.runs import Run

LAB_DAG = "composer_sample_bq_copy_across_locations"
SOURCE_BUCKET, DESTINATION_BUCKET = "test-project-us", "test-project-eu"
# A fault with this `url` hits the job that replaces a target, and not the copy that checks one.
PUBLISHING = "composer_stack_publish"


@dataclass(frozen=True)
class Pair:
    """A listed copy. `index` is the map index of its tasks, and `name` occurs in no other table's."""

    index: int
    name: str
    source: str
    target: str


class Copies:
    """A table list of a test's own, within the datasets that the stack has granted."""

    def __init__(self, cloud, dag, datasets=("sales", "sales_eu"), variable_prefix=""):
        self.cloud, self.dag, self.datasets, self.variable_prefix = cloud, dag, datasets, variable_prefix
        self.destination_bucket = Variable.get(f"{variable_prefix}gcs_dest_bucket")
        self.state_bucket = read_settings(dag.fileloc)["stateBucket"]
        self.pairs = []

    def add(self, rows=None, **seed):
        """Lists a new table of `rows` synthetic trips, or with a `schema` those very rows."""
        name = f"t{uuid4().hex[:10]}"
        pair = self.list(*(f"{dataset}.{name}" for dataset in self.datasets))
        self.fill(pair, rows, **seed)
        return pair

    def list(self, source, target):
        source, target = self.cloud.full_name(source), self.cloud.full_name(target)
        self.pairs.append(Pair(len(self.pairs), target.rpartition(".")[2], source, target))
        return self.pairs[-1]

    def fill(self, pair, rows=None, **seed):
        """Replaces the source."""
        if "schema" in seed:
            self.cloud.put_table(pair.source, rows=rows or [], **seed)
        else:
            synthetic = {"rows": 5 if rows is None else rows, "seed": uuid4().hex}
            self.cloud.put_table(pair.source, synthetic=synthetic, **seed)

    def give_old_target(self, pair, **seed):
        """Returns the target as it then is, to compare with later."""
        self.cloud.put_table(
            pair.target, **(seed if "schema" in seed else {"synthetic": {"rows": 3}, **seed})
        )
        return self.cloud.table(pair.target)

    def write_list(self):
        path = Path("/home/airflow/gcs/data/tables.csv")
        path.write_text("Source, Target\n" + "".join(f"{pair.source},{pair.target}\n" for pair in self.pairs))
        Variable.set(f"{self.variable_prefix}table_list_file_path", str(path))

    def trigger(self, **conf):
        self.write_list()
        return Run.trigger(self.dag, conf)

    def run(self, **conf):
        return self.trigger(**conf).finish()

    def shards(self, bucket, pair):
        return [name for name in self.cloud.object_names(bucket) if pair.name in name]

    def duplicate_first_shard(self, pair, as_number):
        """Tampers with the copied shards: adds one, or overwrites one."""
        first = self.shards(self.destination_bucket, pair)[0]
        content = self.cloud.read_object(self.destination_bucket, first)
        self.cloud.put_object(self.destination_bucket, first.replace("0.avro", f"{as_number}.avro"), content)

    def staging_tables(self):
        return [name for name in self.cloud.table_names() if "_copy_staging_" in name]

    def assert_copied(self, run, *pairs):
        for pair in pairs or self.pairs:
            assert summary_of(run, pair)["result"] == "copied", summary_of(run, pair)
            assert self.cloud.differences(pair.source, pair.target) == []


def summary_of(run, pair):
    assert run.task("start").state == "success", run.errors
    [row] = [row for row in run.xcom("end", "summary") if row["target"] == pair.target]
    return row


def results_of(run):
    return [row["result"] for row in run.xcom("end", "summary")]


def column(name, kind, mode="NULLABLE", **more):
    return {"name": name, "type": kind, "mode": mode, **more}
