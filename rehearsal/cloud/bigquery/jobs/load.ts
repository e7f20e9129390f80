import { readFileSync } from "node:fs";
import { setImmediate as otherWork } from "node:timers/promises";
import {
  collectRows,
  concatRows,
  DataError,
  type Field,
  parseRow,
  parseSchema,
  type Rows,
  type Schema,
  type TableData,
} from "../../../data";
import { findField } from "../../../data/schema";
import { mapScalars } from "../../../data/values";
import { Unsupported } from "../../core/errors";
import type { StoredObject } from "../../storage/object-store";
import type { Caller } from "../caller";
import type { TableSettings } from "../catalog";
import { invalid, notFound, refusingBadData } from "../errors";
import { type AvroLoadOptions, readAvro } from "../formats/avro-import";
import { mapColumnName } from "../formats/column-names";
import { type LoadedFile, readCsv, readJsonLines, type TextLoadOptions } from "../formats/text-import";
import { evolveSchema } from "../schema-changes";
import { logicalBytes } from "../table-resource";
import type { JobContext, JobOutcome } from "./context";
import { type Destination, destinationOf, dispositionOf, writeDestination } from "./destination";

export interface LoadConfig extends Destination, AvroLoadOptions, TextLoadOptions {
  readonly sourceUris?: readonly string[];
  readonly sourceFormat?: string;
  readonly schema?: { readonly fields?: unknown };
  readonly maxBadRecords?: number | string;
  readonly destinationTableProperties?: TableSettings;
  readonly hivePartitioningOptions?: object;
}

/** `file type>column type`, where a schema may ask for another type than the file's own. */
const COERCIONS: Record<string, readonly string[]> = {
  AVRO: ["STRING>JSON", "STRING>GEOGRAPHY", "NUMERIC>BIGNUMERIC"],
  PARQUET: ["STRING>JSON", "STRING>GEOGRAPHY", "NUMERIC>BIGNUMERIC", "TIMESTAMP>DATETIME"],
};

/** A wildcard matches across slashes too. */
function matchingObjects(caller: Caller, uri: string): StoredObject[] {
  const listing = uri.includes("*") ? ["objects.list"] : [];
  const { bucket, pattern } = caller.storage(uri, "buckets.get", "objects.get", ...listing);
  const [prefix = "", suffix] = pattern.split("*");
  const objects = caller.cloud.objects
    .list(bucket.name, prefix)
    .filter(({ name }) =>
      suffix === undefined ? name === prefix : name.slice(prefix.length).endsWith(suffix),
    );
  if (objects.length === 0) throw notFound(`URI ${uri}`);
  return objects;
}

/** Brings a self-describing file to the schema that the job names, or refuses it. */
function conform(file: TableData, schema: Schema, format: string): TableData {
  const coerced = (own: Schema, wanted: Schema): Schema =>
    own.map((field): Field => {
      const column = findField(wanted, field.name);
      if (field.fields) return { ...field, fields: coerced(field.fields, column?.fields ?? []) };
      return column && COERCIONS[format]?.includes(`${field.type}>${column.type}`)
        ? { ...field, type: column.type }
        : field;
    });
  const fileSchema = coerced(file.schema, schema);
  evolveSchema(schema, fileSchema, {
    addition: false,
    relaxation: "keep",
    prefix: "The file does not match the schema.",
  });
  const withoutZone = (field: Field, value: string): string =>
    field.type === "DATETIME" ? value.replace("Z", "") : value;
  return {
    schema,
    rows: collectRows(file.rows, (row) => parseRow(schema, mapScalars(fileSchema, row, withoutZone))),
  };
}

async function readFile(
  { engine }: JobContext,
  config: LoadConfig,
  object: StoredObject,
  schema: Schema | undefined,
): Promise<LoadedFile> {
  const format = config.sourceFormat ?? "CSV";
  if (format === "CSV") return readCsv(readFileSync(object.file), config, schema);
  if (format === "NEWLINE_DELIMITED_JSON") return readJsonLines(readFileSync(object.file), config, schema);
  if (!COERCIONS[format]) throw new Unsupported(`loading ${format}`);
  const file =
    format === "AVRO"
      ? readAvro(readFileSync(object.file), config)
      : await engine.readParquet(object.file, (name) => mapColumnName(name, config.columnNameCharacterMap));
  return !schema || JSON.stringify(schema) === JSON.stringify(file.schema)
    ? file
    : conform(file, schema, format);
}

/** The job's own schema, or for text with none, that of the table which it adds to. */
function declaredSchema(caller: Caller, config: LoadConfig): Schema | undefined {
  const { fields } = config.schema ?? {};
  if (fields) return refusingBadData(() => parseSchema(fields));
  const redetects = config.autodetect && dispositionOf("load", config) === "WRITE_TRUNCATE";
  if (COERCIONS[config.sourceFormat ?? "CSV"] || redetects) return undefined;
  const existing = caller.catalog.findTable(destinationOf(config).name)?.schema;
  return existing?.length ? existing : undefined;
}

export async function runLoad(context: JobContext, config: LoadConfig): Promise<JobOutcome> {
  const { caller } = context;
  caller.dataset(destinationOf(config).name, "tables.updateData");
  if (config.hivePartitioningOptions) throw new Unsupported("hive-partitioned loads");
  if (!config.sourceUris?.length) throw invalid("Load configuration must specify at least one source URI");
  const objects = config.sourceUris.flatMap((uri) => matchingObjects(caller, uri));

  let schema = declaredSchema(caller, config);
  let rows: Rows = [];
  let badRecords: readonly string[] = [];
  // With no schema given, the alphabetically last file supplies it.
  for (const object of objects.toReversed()) {
    const file = await readFile(context, config, object, schema).catch((error: unknown) => {
      if (!(error instanceof DataError)) throw error;
      throw invalid(
        `Error while reading data, error message: ${error.message} File: gs://${object.bucket}/${object.name}`,
      );
    });
    schema ??= file.schema;
    rows = concatRows([file.rows, rows]);
    badRecords = (file.badRecords ?? []).concat(badRecords);
    await otherWork();
  }

  if (badRecords.length > Number(config.maxBadRecords ?? 0)) {
    throw invalid(
      `Error while reading data, error message: too many errors, giving up. Rows: ${rows.length}; errors: ${badRecords.length}; first: ${badRecords[0]}`,
    );
  }
  writeDestination(caller, "load", config, { schema: schema ?? [], rows }, config.destinationTableProperties);
  const load = {
    inputFiles: String(objects.length),
    inputFileBytes: String(objects.reduce((sum, object) => sum + object.size, 0)),
    outputRows: String(rows.length),
    outputBytes: String(logicalBytes(schema ?? [], rows)),
    badRecords: String(badRecords.length),
  };
  return { statistics: { load } };
}
