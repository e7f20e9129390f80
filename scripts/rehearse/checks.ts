import { readFileSync } from "node:fs";
import type { LocalCloud } from "../../rehearsal/cloud";
import { compareTables, type TableData } from "../../rehearsal/data";
import { UserError } from "../../support/user-error";
import { counted } from "../../support/counted";
import type { PlannedRun } from "./seeds/load";
import { allRows, readRows } from "./seeds/rows";
import type { CopiedTable } from "../stack/pipeline-checks";

/** What was looked at after a run, and how it differs from what it should be. */
export interface Check {
  readonly subject: string;
  /** What holds if there are no differences. */
  readonly finding: string;
  readonly differences: readonly string[];
}

function missing(subject: string): Check {
  return { subject, finding: "", differences: ["it does not exist"] };
}

/** A table's stored rows, or a view's result. */
async function rowsOf(cloud: LocalCloud, name: string, projectId: string): Promise<TableData> {
  const table = cloud.bigquery.readTable(name);
  return table.resource.type === "TABLE"
    ? table
    : cloud.bigquery.query(`SELECT * FROM \`${name}\``, { projectId });
}

export function checkCopy({ bigquery }: LocalCloud, { source, target, targetLocation }: CopiedTable): Check {
  const absent = [source, target].find((name) => !bigquery.hasTable(name));
  if (absent) return missing(absent);
  const original = bigquery.readTable(source);
  return {
    subject: target,
    finding: `${counted(original.rows.length, "row")} in ${targetLocation}, equal to ${source}`,
    differences: compareTables(original, bigquery.readTable(target)),
  };
}

export function checkWritten({ bigquery }: LocalCloud, name: string): Check {
  return bigquery.hasTable(name) ? { subject: name, finding: "it exists", differences: [] } : missing(name);
}

export async function checkTable(
  cloud: LocalCloud,
  project: string,
  expected: PlannedRun["tables"][number],
): Promise<Check> {
  const { name, rowCount, locate } = expected;
  if (!cloud.bigquery.hasTable(name)) return missing(name);
  try {
    const actual = await rowsOf(cloud, name, project);
    const found = counted(actual.rows.length, "row");
    const countDiffers = actual.rows.length === rowCount ? [] : [`${found}, expected ${rowCount}`];
    const differences =
      rowCount === undefined
        ? compareTables(await allRows(readRows(expected, actual.schema)), actual)
        : countDiffers;
    return { subject: name, finding: `${found}, as expected`, differences };
  } catch (error) {
    const { message } = error as Error;
    const cause = error instanceof UserError ? locate(`does not fit the table: ${message}`) : message;
    return { subject: name, finding: "", differences: [cause] };
  }
}

export function checkObject({ objects }: LocalCloud, expected: PlannedRun["objects"][number]): Check {
  const { bucket, name, file, text } = expected;
  const subject = `gs://${bucket}/${name}`;
  const object = objects.buckets.get(bucket)?.objects.get(name);
  if (!object) return missing(subject);
  const wanted = file === undefined ? text : readFileSync(file);
  const differs = wanted !== undefined && !readFileSync(object.file).equals(Buffer.from(wanted));
  const start = (): string => JSON.stringify(readFileSync(object.file, "utf8").slice(0, 200));
  return {
    subject,
    finding: `${counted(object.size, "byte")}${wanted === undefined ? "" : ", as expected"}`,
    differences: differs ? [`its content is not the expected one; it starts ${start()}`] : [],
  };
}
