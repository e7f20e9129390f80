"""Runs local-bigquery as a library: requests and replies are lines of JSON (see protocol.ts).

Its HTTP server does not say which tables a failed script wrote, and lets DuckDB download extensions
and read any file.
This reaches into the emulator's modules, so its version is pinned exactly.
"""

import gc
import json
import sys
import time
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from local_bigquery.catalog import datasets, names, tables
from local_bigquery.engine import database, types
from local_bigquery.errors import BigQueryError, from_exception
from local_bigquery.jobs import load, query
from local_bigquery.models import Dataset, JobConfigurationQuery, Table
from local_bigquery.sql.rules import tables as table_rules
from sqlglot import exp

from . import in_memory

Json = dict[str, Any]
Name = tuple[str, str, str]

KEYS = ("projectId", "datasetId", "tableId")
RESULT = "result"
ROWS_PER_BLOCK = 2000
# Named arguments that the emulator lacks. It keeps polygons and wide JSON numbers as written anyway.
IGNORED_ARGUMENTS = {"oriented", "wide_number_mode"}
DDL_ACTIONS = {exp.Create: "create", exp.Alter: "alter", exp.Drop: "drop"}


def name_of(reference: Json) -> Name:
    return reference["projectId"], reference["datasetId"], reference["tableId"]


def reference_to(name: Name) -> Json:
    return dict(zip(KEYS, name, strict=True))


def unsupported(what: str) -> Exception:
    error: Exception = BigQueryError("invalid", f"The local cloud does not support {what}.")
    return error


class Observer:
    """Notes the tables that statements read and write."""

    def __init__(self) -> None:
        self.reads: set[Name] = set()
        self.writes: list[Json] = []
        self.under_views: dict[Name, set[Name]] = {}
        self.unusable: dict[Name, Exception] = {}
        self.changed_at_ms: dict[Name, float] = {}
        self.check, table_rules._check = table_rules._check, self.on_table
        self.run, query._statement = query._statement, self.on_statement

    def on_table(self, tree: Any, table: Any, is_target: bool) -> None:
        name = (table.catalog, table.db, table.name)
        if not is_target:
            self.reads.add(name)
        if name in self.unusable:
            raise self.unusable[name]
        self.check(tree, table, is_target)

    def on_statement(self, cursor: Any, tree: Any, context: Any, *options: Any) -> Any:
        kind = tree.args.get("kind")
        if kind == "SCHEMA" or tree.find(exp.Export, exp.LoadData, exp.AlterRename):
            raise unsupported("SQL that exports, loads, renames a table or changes a dataset")
        for argument in list(tree.find_all(exp.Kwarg)):
            if argument.name.lower() in IGNORED_ARGUMENTS:
                argument.pop()
        self.resolve_time_travel(cursor, tree, context)
        target = names.target(tree) if kind in (None, "TABLE", "VIEW") else None
        temporary = tree.find(exp.TemporaryProperty) or (target and target.db.upper() == "_SESSION")
        name = target and not temporary and table_rules.resolve(target, context, set())
        write = {"table": name, "action": DDL_ACTIONS.get(type(tree), "dml"), "ran": False}
        if name:
            self.writes.append(write)
        statistics = self.run(cursor, tree, context, *options)
        write["ran"] = statistics.ddlOperationPerformed != "SKIP"
        if name:
            self.changed_at_ms[name] = time.time_ns() // 10**6
        return statistics

    def resolve_time_travel(self, cursor: Any, tree: Any, context: Any) -> None:
        """Only a table's present rows are kept, and they answer for any time since its last change."""
        for version in list(tree.find_all(exp.Version)):
            moment = exp.cast(version.expression.copy(), exp.DataType.build("TIMESTAMPTZ"))
            sql, bound = query.translate(exp.select(moment), context)
            (asked,) = cursor.execute(f"SELECT epoch_ms(t) FROM ({sql}) AS asked(t)", bound).fetchone()
            if asked < self.changed_at_ms.get(table_rules.resolve(version.parent, context, set()), 0):
                raise unsupported("time travel to before a table's last change")
            version.pop()

    def reads_through_views(self, tables_read: set[Name], view: Name | None = None) -> list[Json]:
        reads = []
        for name in sorted(tables_read):
            reads.append({"table": reference_to(name), "throughView": view and reference_to(view)})
            reads += self.reads_through_views(self.under_views.get(name, set()), name)
        return reads


def as_text(field: Any) -> Any:
    return (
        field.replace(fields=[as_text(child) for child in field.fields])
        if field.fields
        else load._text(field)
    )


def incoming_blocks() -> Iterator[str]:
    while line := sys.stdin.buffer.readline().strip():
        yield line.decode()


def add_table(resource: Json, blocks: Iterator[str]) -> None:
    name = name_of(resource["tableReference"])
    fields = tables.fields(tables.create(*name[:2], Table.model_validate(resource), query.translate_view))
    shape = f"STRUCT({', '.join(types.column(as_text(field), nested=True) for field in fields)})"
    columns = ", ".join(load._decoded(f"r.{database.quote(field.name)}", field) for field in fields)
    insert = f"INSERT INTO {tables.name(*name)} SELECT {columns} FROM (SELECT unnest(from_json(?, ?)) AS r)"
    for block in blocks:
        database.execute(insert, [block, json.dumps([shape])])


def drop_table(name: Name) -> None:
    if tables.exists(*name):
        tables.delete(*name)


class Output:
    """Writes one reply: its rows a block at a time, and then the rest."""

    def __init__(self) -> None:
        self.blocks_sent = 0

    def rows(self, cursor: Any, source: str, columns: list[str]) -> list[int]:
        relation = cursor.sql(f"SELECT {', '.join(map(database.quote, columns))} FROM {source} LIMIT 0")
        as_json = types.row(list(zip(relation.columns, relation.types, strict=True)), True)
        cursor.execute(f"SELECT {as_json} FROM {source}")
        first = self.blocks_sent
        while rows := cursor.fetchmany(ROWS_PER_BLOCK):
            sys.stdout.buffer.write(f"[{','.join(row for (row,) in rows)}]\n".encode())
            self.blocks_sent += 1
        return list(range(first, self.blocks_sent))

    def table(self, name: Name) -> Json | None:
        if not tables.exists(*name):
            return None
        table = tables.load(*name)
        columns = [] if table.type == "VIEW" else [field.name for field in tables.fields(table)]
        with database.cursor() as cursor:
            blocks = self.rows(cursor, tables.name(*name), columns) if columns else []
        return {"resource": table.dump(), "blocks": blocks}

    def finish(self, reply: Json) -> None:
        sys.stdout.buffer.write(f"{json.dumps(reply)}\n".encode())
        sys.stdout.buffer.flush()


def update_datasets(wanted: list[Json], metadata: in_memory.Metadata) -> None:
    """Every dataset makes each of DuckDB's lookups longer, so it holds no more than it needs."""
    present = set(metadata.held[Dataset])
    references = {(dataset["projectId"], dataset["datasetId"]): dataset for dataset in wanted}
    for keys in present - references.keys() - metadata.datasets_in_own_use():
        database.execute(f"DROP SCHEMA IF EXISTS {database.quote(*keys)} CASCADE")
        metadata.delete(Dataset, *keys)
    for project, dataset in references.keys() - present:
        database.attach(project)
        database.execute(f"CREATE SCHEMA IF NOT EXISTS {database.quote(project, dataset)}")
        datasets.record(project, dataset, Dataset(datasetReference=references[project, dataset]))


def update_copies(request: Json, observer: Observer, metadata: in_memory.Metadata) -> None:
    for name in map(name_of, request["drop"]):
        drop_table(name)
        observer.unusable.pop(name, None)
        observer.under_views.pop(name, None)
    update_datasets(request["datasets"], metadata)
    for table in request["add"]:
        name = name_of(table["resource"]["tableReference"])
        observer.reads = observer.under_views[name] = set()
        observer.changed_at_ms[name] = int(table["resource"]["lastModifiedTime"])
        blocks = incoming_blocks()
        try:
            if "unsupported" in table:
                raise unsupported(table["unsupported"])
            add_table(table["resource"], blocks)
        except Exception as error:
            # Only a query that really uses this table should fail.
            observer.unusable[name] = from_exception(error)
            for _ in blocks:
                pass


def run_query(request: Json, observer: Observer, metadata: in_memory.Metadata, output: Output) -> Json:
    update_copies(request, observer, metadata)
    own_changes = metadata.own_changes
    observer.reads, observer.writes = set(), []
    project, dry_run = request["projectId"], request["dryRun"]
    reply: Json = {}
    try:
        config = JobConfigurationQuery.model_validate(request["config"])
        # Closing the cursor rolls back a transaction that a failed script left open.
        with database.cursor() as cursor:
            statistics, _, result = query.execute(cursor, project, RESULT, config, dry_run)
        reply["statistics"] = statistics.dump()
        if dry_run and statistics.schema_:
            reply["result"] = {"resource": {"schema": statistics.schema_.dump()}, "blocks": []}
        elif result:
            reply["result"] = output.table(tables.reference(result))
    except Exception as error:
        reply["error"] = from_exception(error).proto()
    drop_table((project, tables.RESULTS, RESULT))
    for write in observer.writes:
        name, ran = write["table"], write["ran"] and not dry_run
        write.update(table=reference_to(name), ran=ran, after=output.table(name) if ran else None)
    reply["changedRoutines"] = metadata.own_changes > own_changes
    return reply | {"reads": observer.reads_through_views(observer.reads), "writes": observer.writes}


def as_bigquery_reads_it(column: Any) -> Any:
    """BigQuery's table of Parquet conversions, where it differs from DuckDB's."""
    if pa.types.is_nested(column.type):
        raise unsupported("loading nested Parquet columns")
    if not pa.types.is_timestamp(column.type):
        return column
    if column.type.unit == "ns":
        raise BigQueryError("invalid", f"Column {column.name} has nanosecond timestamps, which do not load.")
    return column.with_type(pa.timestamp("us", "UTC"))


def read_parquet(file: str, output: Output) -> Json:
    try:
        table = pq.read_table(file, coerce_int96_timestamp_unit="us")
        table = table.cast(pa.schema(map(as_bigquery_reads_it, table.schema)))
    except (pa.ArrowException, OSError, BigQueryError) as error:
        return {"error": {"reason": "invalid", "message": str(error).replace(file, "")}}
    with database.cursor() as cursor:
        cursor.register("parquet_file", table)
        cursor.execute("CREATE TEMP TABLE parquet_rows AS FROM parquet_file")
        kinds = cursor.table("parquet_rows").types
        blocks = output.rows(cursor, "parquet_rows", cursor.table("parquet_rows").columns)
    fields = [
        types.field(column.name, kind, not column.nullable).dump()
        for column, kind in zip(table.schema, kinds, strict=True)
    ]
    return {"result": {"resource": {"schema": {"fields": fields}}, "blocks": blocks}}


def main() -> None:
    metadata = in_memory.install()
    observer = Observer()
    gc.freeze()
    for line in sys.stdin.buffer:
        request = json.loads(line)
        output = Output()
        if request["operation"] == "query":
            output.finish(run_query(request, observer, metadata, output))
        else:
            output.finish(read_parquet(request["file"], output))


if __name__ == "__main__":
    main()
