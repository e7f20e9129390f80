import { compareTables, parseSchema, type TableData } from "../../../data";
import { Unsupported } from "../../core/errors";
import { mergePatch } from "../../core/patches";
import { authorizes } from "../access-list";
import type { Caller } from "../caller";
import type { Catalog } from "../catalog";
import type { EngineReply, EngineTable, Read, Write } from "../engine/protocol";
import { bigQueryError, invalid, refusingBadData } from "../errors";
import { describeLayout } from "../layout";
import type { DatasetName } from "../names";
import { settable } from "../requests";
import { logicalBytes } from "../table-resource";
import { fromWireRows } from "../wire-rows";
import { type JobContext, type JobOutcome, queryStatistics } from "./context";
import { type Destination, writeDestination } from "./destination";
import { reachOf } from "./reach";
import { countRows } from "./row-count";

export interface QueryConfig extends Destination {
  readonly query?: string;
  readonly useLegacySql?: boolean;
  readonly defaultDataset?: Partial<DatasetName>;
  readonly queryParameters?: readonly object[];
}

const WRITE_PERMISSIONS: Record<Write["action"], string[]> = {
  dml: ["tables.updateData"],
  create: ["tables.create"],
  alter: ["tables.update"],
  drop: ["tables.delete"],
};
const MAX_QUERY_BYTES = 1024 * 1024;

function checkRead(caller: Caller, { table, throughView }: Read): void {
  const { access } = caller.dataset(table).settings;
  const authorized = throughView && access.some((entry) => authorizes(entry, throughView));
  if (!authorized) caller.dataset(table, "tables.getData");
}

function decode(
  reply: EngineReply,
  table: EngineTable,
  schema = parseSchema(table.resource.schema.fields),
): TableData {
  return { schema, rows: fromWireRows(schema, reply.rowsOf(table)) };
}

/** Takes over from the engine what a statement did to a table. */
function commit(catalog: Catalog, { table: name, action, after }: Write, reply: EngineReply): void {
  const existing = catalog.findTable(name);
  if (!after) return catalog.deleteTable(name);
  // The engine knows less about a column than the catalog does, and DML changes only rows.
  const rowsOnly = existing && action === "dml";
  const data = refusingBadData(() => decode(reply, after, rowsOnly ? existing.schema : undefined));
  const rolledBack = reply.error && existing && compareTables(existing, data).length === 0;
  if (rolledBack) return;
  const settings = rowsOnly ? existing.settings : mergePatch(settable(after.resource), { schema: null });
  if (existing && describeLayout(existing.settings) !== describeLayout(settings)) {
    throw invalid(
      `Cannot replace a table with a different partitioning spec. Instead, DROP the table, and then recreate it. New partitioning spec is ${describeLayout(settings)} and existing spec is ${describeLayout(existing.settings)}`,
    );
  }
  catalog.saveTable(name, { ...(action === "create" ? {} : existing), ...data, settings });
}

/** The engine works on copies, so nothing is changed until every table that the query touched has been checked. */
export async function runQuery(
  { caller, engine, projectId }: JobContext,
  config: QueryConfig,
  dryRun = false,
): Promise<JobOutcome> {
  const { catalog } = caller;
  const { query = "", defaultDataset, queryParameters } = config;
  if (config.useLegacySql !== false)
    throw new Unsupported("legacy SQL, the default; set useLegacySql to false");
  if (Buffer.byteLength(query) > MAX_QUERY_BYTES) throw invalid("The query is too large.");
  const counted = config.destinationTable ? undefined : countRows(caller, query);
  if (counted) return counted;
  const reply = await engine.query({
    projectId,
    dryRun,
    config: { query, defaultDataset, queryParameters },
    ...reachOf(catalog, query, defaultDataset?.datasetId),
    isCurrent: (table) => catalog.findTable(table.name) === table,
  });

  for (const read of reply.reads) checkRead(caller, read);
  for (const { table, action } of reply.writes) {
    const replaces = action === "create" && catalog.findTable(table) ? ["tables.updateData"] : [];
    caller.dataset(table, ...WRITE_PERMISSIONS[action], ...replaces);
    if (action === "create" && !dryRun) caller.changeView(table);
  }
  const tablesRead = reply.reads.map(({ table }) => catalog.findTable(table));
  const bytes = tablesRead.reduce(
    (sum, table) => sum + logicalBytes(table?.schema ?? [], table?.rows ?? []),
    0,
  );
  for (const write of reply.writes) if (write.ran) commit(catalog, write, reply);
  if (reply.error) throw bigQueryError(reply.error.reason, reply.error.message);

  const result = reply.result && refusingBadData(() => decode(reply, reply.result as EngineTable));
  if (config.destinationTable && !dryRun) {
    if (!result || reply.statistics?.statementType !== "SELECT") {
      throw invalid("Cannot set destination table in jobs with scripts, DML or DDL statements");
    }
    writeDestination(caller, "query", config, result);
  }
  return { result, statistics: queryStatistics({ ...reply.statistics }, bytes, tablesRead) };
}
