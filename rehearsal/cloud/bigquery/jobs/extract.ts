import type { Rows } from "../../../data";
import { Unsupported } from "../../core/errors";
import { tableType } from "../catalog";
import { invalid } from "../errors";
import { avroWriter } from "../formats/avro-export";
import { requireTableName, tableLabel, type TableName } from "../names";
import { logicalBytes } from "../table-resource";
import { type JobContext, type JobOutcome, rowSecurityStatistics } from "./context";

export interface ExtractConfig {
  readonly sourceTable?: TableName;
  readonly destinationUri?: string;
  readonly destinationUris?: readonly string[];
  readonly destinationFormat?: string;
  readonly compression?: string;
  readonly useAvroLogicalTypes?: boolean;
}

/** What BigQuery decides for itself, or does not document, and a test may want either way. */
export interface ExtractSettings {
  /** Rows in each file of a wildcard URI, unless the table is large. */
  rowsPerShard: number;
  /** Whether Avro files carry column descriptions, and tag JSON and GEOGRAPHY so that they load as such. */
  annotateAvro: boolean;
}

/** A table of more rows gets larger files, and not more of them, as it does on BigQuery. */
const LARGE_TABLE = { rows: 10_000, shards: 100 };

function* shardsOf(rows: Rows, rowsPerShard: number): Generator<Rows> {
  const isLarge = rows.length > LARGE_TABLE.rows;
  const size = Math.max(rowsPerShard, isLarge ? Math.ceil(rows.length / LARGE_TABLE.shards) : 0);
  // An empty table still gives one file, which holds the schema.
  for (let start = 0; start === 0 || start < rows.length; start += size)
    yield rows.slice(start, start + size);
}

export async function runExtract(
  { caller }: JobContext,
  config: ExtractConfig,
  { rowsPerShard, annotateAvro }: ExtractSettings,
): Promise<JobOutcome> {
  const table = caller.table(requireTableName(config.sourceTable), "tables.export");
  if (!["TABLE", "SNAPSHOT"].includes(tableType(table))) {
    const label = tableLabel(table.name);
    throw invalid(
      `${label} is not allowed for this operation because it is currently a ${tableType(table)}.`,
    );
  }
  const format = (config.destinationFormat ?? "CSV").toUpperCase();
  if (format !== "AVRO") throw new Unsupported(`extracts to ${format}`);
  const [uri = "", ...others] = config.destinationUris ?? [config.destinationUri];
  if (others.length > 0) throw new Unsupported("extracts to several URIs");
  const { bucket, pattern } = caller.storage(uri, "objects.create", "objects.delete");

  const encode = avroWriter(table.schema, {
    logicalTypes: Boolean(config.useAvroLogicalTypes),
    compression: config.compression ?? "NONE",
    annotate: annotateAvro,
  });
  const shards = pattern.includes("*") ? shardsOf(table.rows, rowsPerShard) : [table.rows];
  let files = 0;
  for (const rows of shards) {
    const name = pattern.replace("*", String(files++).padStart(12, "0"));
    await caller.cloud.objects.write(bucket.name, name, encode(rows), {
      contentType: "application/octet-stream",
    });
  }
  const inputBytes = String(logicalBytes(table.schema, table.rows));
  const extract = { destinationUriFileCounts: [String(files)], inputBytes };
  return { statistics: { extract, ...rowSecurityStatistics([table]) } };
}
