import { collectRows, DataError, type Field, parseSchema, type Row, type TableData } from "../../../data";
import {
  BIGNUMERIC_SIZE,
  canonicalDecimal,
  type DecimalSize,
  fromUnscaled,
  NUMERIC_SIZE,
} from "../../../data/decimals";
import type { FieldType } from "../../../data/schema";
import { fromMicros, MICROS_PER_DAY, type TimeType } from "../../../data/times";
import { blankRow } from "../../../data/values";
import { Unsupported } from "../../core/errors";
import { type AvroSchema, type AvroType, readContainer } from "./avro-container";

export interface AvroLoadOptions {
  readonly useAvroLogicalTypes?: boolean;
  readonly decimalTargetTypes?: readonly string[];
}

/** What an Avro type becomes in BigQuery, and how its values get there. */
interface Conversion {
  readonly column: Pick<Field, "type"> & Partial<Field>;
  decode(value: unknown): unknown;
}

const PRIMITIVES: Record<string, FieldType> = {
  int: "INTEGER",
  long: "INTEGER",
  float: "FLOAT",
  double: "FLOAT",
  string: "STRING",
  enum: "STRING",
};
/** Each logical type's column type, and the microseconds in its unit. */
const TIME_TYPES: Record<string, [TimeType, bigint]> = {
  date: ["DATE", MICROS_PER_DAY],
  "time-millis": ["TIME", 1000n],
  "time-micros": ["TIME", 1n],
  "timestamp-millis": ["TIMESTAMP", 1000n],
  "timestamp-micros": ["TIMESTAMP", 1n],
  "local-timestamp-millis": ["DATETIME", 1000n],
  "local-timestamp-micros": ["DATETIME", 1n],
};
const DECIMAL_TARGETS: { type: FieldType; size?: DecimalSize }[] = [
  { type: "NUMERIC", size: NUMERIC_SIZE },
  { type: "BIGNUMERIC", size: BIGNUMERIC_SIZE },
  { type: "STRING" },
];

/** The narrowest listed type that holds every value of this size, or else the widest listed. */
function convertDecimal({ precision = 0, scale = 0 }: AvroType, options: AvroLoadOptions): Conversion {
  const listed = DECIMAL_TARGETS.filter(({ type }) =>
    (options.decimalTargetTypes ?? ["NUMERIC"]).includes(type),
  );
  const holds = (size?: DecimalSize): boolean =>
    !size || (scale <= size.scale && precision - scale <= size.precision - size.scale);
  const { type = "NUMERIC", size } = listed.find((target) => holds(target.size)) ?? listed.at(-1) ?? {};
  const decode = (bytes: Buffer): string => {
    const text = fromUnscaled(BigInt.asIntN(bytes.length * 8, BigInt(`0x0${bytes.toString("hex")}`)), scale);
    if (size && canonicalDecimal(text, size) !== text) throw new DataError(`Invalid ${type} value: ${text}`);
    return text;
  };
  return { column: { type }, decode };
}

function convertRecord({ fields = [] }: AvroType, options: AvroLoadOptions): Conversion {
  const parts = fields.map((field) => ({ ...field, conversion: convertField(field.type, options) }));
  const columns = parts.map(({ name, doc, conversion }) => ({
    name,
    description: doc,
    ...conversion.column,
  }));
  const schema = parseSchema(columns);
  const decode = (record: Record<string, unknown>): object => {
    const row = blankRow(schema);
    for (const { name, conversion } of parts) row[name] = conversion.decode(record[name]);
    return row;
  };
  return { column: { type: "RECORD", fields: schema }, decode };
}

/** The mapping under "Avro conversions" in BigQuery's manual. DATETIME's own logical type is not in it. */
function convertElement(avro: AvroType, options: AvroLoadOptions): Conversion {
  if (avro.type === "record") return convertRecord(avro, options);
  if (avro.logicalType === "decimal") return convertDecimal(avro, options);
  const time = options.useAvroLogicalTypes && TIME_TYPES[avro.logicalType ?? ""];
  if (time) {
    const [type, unit] = time;
    return { column: { type }, decode: (count: bigint | number) => fromMicros(type, BigInt(count) * unit) };
  }
  if (avro.type === "boolean") return { column: { type: "BOOLEAN" }, decode: Boolean };
  if (avro.type === "bytes" || avro.type === "fixed") {
    return { column: { type: "BYTES" }, decode: (bytes: Buffer) => bytes.toString("base64") };
  }
  const type = avro.sqlType === "JSON" || avro.sqlType === "GEOGRAPHY" ? avro.sqlType : PRIMITIVES[avro.type];
  if (!type) throw new Unsupported(`loading the Avro type ${avro.type}`);
  return { column: { type }, decode: String };
}

function convertField(schema: AvroSchema, options: AvroLoadOptions): Conversion {
  if (Array.isArray(schema)) {
    const [branch, ...others] = schema.filter((member) => member !== "null");
    if (!branch || others.length > 0)
      throw new Unsupported("loading Avro unions of other than one type and null");
    const { column, decode } = convertField(branch, options);
    const isList = column.mode === "REPEATED";
    return {
      column: isList ? column : { ...column, mode: "NULLABLE" },
      decode: (value) => (value !== null ? decode(value) : isList ? [] : null),
    };
  }
  const avro = typeof schema === "string" ? { type: schema } : schema;
  const { column, decode } = avro.items ? convertField(avro.items, options) : convertElement(avro, options);
  if (!avro.items) return { column: { ...column, mode: "REQUIRED" }, decode };
  return { column: { ...column, mode: "REPEATED" }, decode: (items: unknown[]) => items.map(decode) };
}

export function readAvro(file: Buffer, options: AvroLoadOptions): TableData {
  const { schema, records } = readContainer(file);
  const { column, decode } = convertRecord(schema, options);
  return { schema: column.fields ?? [], rows: collectRows(records, (record) => decode(record) as Row) };
}
