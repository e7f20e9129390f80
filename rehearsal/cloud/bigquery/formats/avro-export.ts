import type { Field, Rows, Schema } from "../../../data";
import { decimalSize, toUnscaled } from "../../../data/decimals";
import { allFields } from "../../../data/schema";
import { MICROS_PER_DAY, type TimeType, toMicros } from "../../../data/times";
import { mapScalars } from "../../../data/values";
import { invalid } from "../errors";
import { type AvroSchema, type AvroType, containerWriter } from "./avro-container";

export interface AvroExportOptions {
  /** The job's `useAvroLogicalTypes`. */
  readonly logicalTypes: boolean;
  readonly compression: string;
  readonly annotate: boolean;
}

interface Mapping {
  readonly type: AvroSchema;
  readonly encode?: (text: string) => unknown;
}

const CODECS: Record<string, string> = { NONE: "null", DEFLATE: "deflate", SNAPPY: "snappy" };

function twosComplement(integer: bigint, bytes: number): Buffer {
  const hex = BigInt.asUintN(bytes * 8, integer).toString(16);
  return Buffer.from(hex.padStart(bytes * 2, "0"), "hex");
}

/** The mapping under "Avro export details" in BigQuery's manual. */
function mappingOf(field: Field, { logicalTypes, annotate }: AvroExportOptions): Mapping {
  const micros = (text: string): bigint => toMicros(field.type as TimeType, text) ?? 0n;
  const plain: Mapping = { type: "string" };
  switch (field.type) {
    case "STRING":
      return plain;
    case "BOOLEAN":
      return { type: "boolean" };
    case "INTEGER":
      return { type: "long", encode: BigInt };
    case "FLOAT":
      return { type: "double", encode: Number };
    case "BYTES":
      return { type: "bytes", encode: (text) => Buffer.from(text, "base64") };
    case "NUMERIC":
    case "BIGNUMERIC": {
      const size = decimalSize(field);
      const width = field.type === "NUMERIC" ? 16 : 32;
      const encode = (text: string): Buffer => twosComplement(toUnscaled(text, size.scale) ?? 0n, width);
      return { type: { type: "bytes", logicalType: "decimal", ...size }, encode };
    }
    case "TIMESTAMP":
      return { type: { type: "long", logicalType: "timestamp-micros" }, encode: micros };
    case "DATE": {
      const encode = (text: string): number => Number(micros(text) / MICROS_PER_DAY);
      return logicalTypes ? { type: { type: "int", logicalType: "date" }, encode } : plain;
    }
    case "TIME":
      return logicalTypes ? { type: { type: "long", logicalType: "time-micros" }, encode: micros } : plain;
    case "DATETIME":
      return logicalTypes ? { type: { type: "string", logicalType: "datetime" } } : plain;
    case "JSON":
    case "GEOGRAPHY":
      return annotate ? { type: { type: "string", sqlType: field.type } } : plain;
    default:
      throw invalid(`Type ${field.type} of field ${field.name} is not supported in Avro exports.`);
  }
}

function recordType(schema: Schema, name: string, options: AvroExportOptions): AvroType {
  const fields = schema.map((field, index) => {
    if (!/^[A-Za-z_]\w*$/.test(field.name)) throw invalid(`Field "${field.name}" has no valid name in Avro.`);
    const element = field.fields
      ? recordType(field.fields, `${name}_${index}`, options)
      : mappingOf(field, options).type;
    const byMode = {
      REQUIRED: element,
      NULLABLE: ["null", element],
      REPEATED: { type: "array", items: element },
    };
    return {
      name: field.name,
      type: byMode[field.mode],
      doc: options.annotate ? field.description : undefined,
    };
  });
  return { type: "record", name, fields };
}

/** Gives a function that writes rows of this schema as one Avro file. */
export function avroWriter(schema: Schema, options: AvroExportOptions): (rows: Rows) => Buffer {
  const codec = CODECS[options.compression.toUpperCase()];
  if (!codec)
    throw invalid(`Compression ${options.compression} is not supported for Avro; use DEFLATE or SNAPPY.`);
  const write = containerWriter(recordType(schema, "Root", options), codec);
  const scalars = allFields(schema).filter((field) => !field.fields);
  const encoders = new Map(scalars.map((field) => [field, mappingOf(field, options).encode]));
  const encode = (field: Field, value: string): unknown => encoders.get(field)?.(value) ?? value;
  const records = function* (rows: Rows): Generator<object> {
    for (const row of rows) yield mapScalars(schema, row, encode);
  };
  return (rows) => write(records(rows));
}
