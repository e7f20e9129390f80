import { compareTables, concatRows } from "../../../data";
import { Unsupported } from "../../core/errors";
import { tableType } from "../catalog";
import { invalid } from "../errors";
import { layoutOf } from "../layout";
import { requireTableName, tableLabel, type TableName } from "../names";
import { logicalBytes } from "../table-resource";
import type { JobContext, JobOutcome } from "./context";
import { type Destination, destinationOf, writeDestination } from "./destination";

export interface CopyConfig extends Destination {
  readonly sourceTable?: TableName;
  readonly sourceTables?: readonly TableName[];
  readonly operationType?: string;
}

export function runCopy({ caller }: JobContext, config: CopyConfig): JobOutcome {
  if ((config.operationType ?? "COPY") !== "COPY") throw new Unsupported(`${config.operationType} copy jobs`);
  const sources = (config.sourceTables ?? [config.sourceTable]).map((name) =>
    caller.table(requireTableName(name), "tables.get", "tables.getData"),
  );
  const [first] = sources;
  if (!first) throw invalid("Required parameter is missing: sourceTable");
  const { schema } = first;
  for (const source of sources) {
    const [label, type] = [tableLabel(source.name), tableType(source)];
    if (type !== "TABLE")
      throw invalid(`${label} is not allowed for this operation because it is a ${type}.`);
    const [difference] = compareTables({ schema, rows: [] }, { schema: source.schema, rows: [] });
    if (difference) throw invalid(`Incompatible table schemas: in ${label}, ${difference}`);
  }
  const rowAccessPolicies = sources.flatMap((source) => source.rowAccessPolicies ?? []);
  for (const source of sources.filter((table) => table.rowAccessPolicies?.length)) {
    caller.dataset(source.name, "rowAccessPolicies.list");
    caller.dataset(destinationOf(config).name, "rowAccessPolicies.create");
  }
  const rows = concatRows(sources.map((source) => source.rows));
  // Google documents that the expiry comes along for copies between regions, and is silent on others.
  const data = { schema, rows, rowAccessPolicies, expirationTime: first.settings.expirationTime };
  writeDestination(caller, "copy", { ...config, ...layoutOf(first.settings) }, data);
  const copy = { copiedRows: String(rows.length), copiedLogicalBytes: String(logicalBytes(schema, rows)) };
  return { statistics: { copy } };
}
