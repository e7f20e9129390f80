import { filterRows, type Rows, type TableData } from "../../data";
import { findField, type Row, type Schema } from "../../data/schema";
import { Unsupported } from "../core/errors";
import { invalid } from "./errors";

/** How a table is partitioned and clustered. Tables and jobs spell it the same way. */
export interface Layout {
  readonly timePartitioning?: {
    readonly type?: string;
    readonly field?: string;
    readonly expirationMs?: string;
  };
  readonly rangePartitioning?: {
    readonly field?: string;
    readonly range?: { readonly start?: string; readonly end?: string; readonly interval?: string };
  };
  readonly clustering?: { readonly fields?: readonly string[] };
}

const PARTITION_ID_DIGITS: Record<string, number> = { YEAR: 4, MONTH: 6, DAY: 8, HOUR: 10 };
const UNCLUSTERABLE_TYPES = ["FLOAT", "BYTES", "TIME", "JSON", "INTERVAL", "RECORD"];

export function layoutOf({ timePartitioning, rangePartitioning, clustering }: Layout): Layout {
  return {
    timePartitioning: timePartitioning ? { type: "DAY", ...timePartitioning } : undefined,
    rangePartitioning: rangePartitioning ?? undefined,
    clustering: clustering ?? undefined,
  };
}

/** In the words of BigQuery's messages. Two layouts are compatible when these are equal. */
export function describeLayout({
  timePartitioning: time,
  rangePartitioning: range,
  clustering,
}: Layout): string {
  const bounds = [range?.range?.start, range?.range?.end, range?.range?.interval].join();
  const parts = [
    time && `interval(type:${time.type ?? "DAY"}${time.field ? `,field:${time.field}` : ""})`,
    range && `range(field:${range.field},${bounds})`,
    clustering && `clustering(${clustering.fields?.join()})`,
  ];
  return parts.filter(Boolean).join(" ").toLowerCase() || "none";
}

export function checkLayout(
  { timePartitioning, rangePartitioning, clustering }: Layout,
  schema: Schema,
): void {
  const checkColumn = (purpose: string, name: string, allows: (type: string) => boolean): void => {
    const field = findField(schema, name);
    if (!field) throw invalid(`The field specified for ${purpose} cannot be found in the schema: ${name}`);
    if (field.mode === "REPEATED" || !allows(field.type)) {
      throw invalid(`Field ${name} has type ${field.type}, which is not supported for ${purpose}.`);
    }
  };
  if (timePartitioning?.field) {
    checkColumn("time partitioning", timePartitioning.field, (type) => /^(DATE|TIMESTAMP)/.test(type));
  }
  if (rangePartitioning) {
    checkColumn("range partitioning", rangePartitioning.field ?? "", (type) => type === "INTEGER");
  }
  const clustered = clustering?.fields ?? [];
  if (clustered.length > 4)
    throw invalid(`${clustered.length} clustering fields specified, exceeding the limit of 4.`);
  for (const name of clustered)
    checkColumn("clustering", name, (type) => !UNCLUSTERABLE_TYPES.includes(type));
}

/** Says whether a row belongs to the partition that a decorator such as `table$202401` names. */
export function partitionFilter(layout: Layout, schema: Schema, partitionId: string): (row: Row) => boolean {
  const { timePartitioning, rangePartitioning } = layout;
  if (!timePartitioning && !rangePartitioning) {
    throw invalid("Cannot use a partition decorator on a table that is not partitioned.");
  }
  const column = findField(schema, timePartitioning?.field ?? "");
  if (!column) throw new Unsupported("decorators on tables partitioned by ingestion time or by range");
  const digits = PARTITION_ID_DIGITS[timePartitioning?.type ?? "DAY"];
  if (!/^\d+$/.test(partitionId) || partitionId.length !== digits) {
    throw invalid(`Invalid date partitioned partition key: ${partitionId}`);
  }
  return (row) => digitsOf(row[column.name]).startsWith(partitionId);
}

/** The rows whose partitions have not expired. A partition's lifetime counts from its end. */
export function unexpiredRows({ timePartitioning }: Layout, { schema, rows }: TableData): Rows {
  const column = findField(schema, timePartitioning?.field ?? "");
  const cutoff = Date.now() - Number(timePartitioning?.expirationMs ?? Infinity);
  if (!column || cutoff < 0) return rows;
  const digits = PARTITION_ID_DIGITS[timePartitioning?.type ?? "DAY"];
  const oldestKept = digitsOf(new Date(cutoff).toISOString()).slice(0, digits);
  return filterRows(rows, ({ [column.name]: time }) => !time || digitsOf(time) >= oldestKept);
}

function digitsOf(time: unknown): string {
  return String(time).replace(/\D/g, "");
}
