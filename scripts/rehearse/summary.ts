import type { RunResult } from "./dag-runs";
import { counted } from "../../support/counted";
import { environmentOf, type Stack } from "../stack/stack";
import { pluralOf } from "../../support/kinds";

export type SummaryRow = readonly [label: string, text: string];

const MOST_CHECKS_LISTED = 20;

function listed(parts: readonly (readonly [count: number, noun: string, plural?: string])[]): string[] {
  return parts.filter(([count]) => count > 0).map((part) => counted(...part));
}

/** @param types of each resource in the state */
export function countsRow(stack: Stack, types: readonly string[]): SummaryRow {
  const kinds = Object.values(stack.kinds);
  const count = (wanted: readonly (string | undefined)[]): number =>
    types.filter((type) => wanted.includes(type)).length;
  const resources = kinds
    .filter(({ mayExist }) => !mayExist)
    .map((kind) => [count([kind.type]), kind.noun, pluralOf(kind)] as const)
    .sort(([, a], [, b]) => Number(b === "environment") - Number(a === "environment"));
  const files = [stack.files.length, "file"] as const;
  const grants = [count(kinds.map((kind) => kind.grants?.type)), "grant"] as const;
  return ["Deployed", listed([...resources, files, grants]).join(", ")];
}

export function airflowRow(stack: Stack, version: string): SummaryRow {
  const { name, variables, pools, connections } = environmentOf(stack);
  const set = listed([
    [variables.length, "variable"],
    [pools.length, "pool"],
    [connections.length, "connection"],
  ]);
  return ["Airflow", [`${version} in ${name}`, ...set].join(", ")];
}

export function runRows(results: readonly RunResult[], project: string): SummaryRow[] {
  return results.flatMap(({ dagId, tasks, checks }): SummaryRow[] => {
    const unlisted = checks.length - MOST_CHECKS_LISTED;
    const findings = checks
      .slice(0, MOST_CHECKS_LISTED)
      .map(({ subject, finding }) => `${subject.replace(new RegExp(`^${project}\\.`), "")}: ${finding}`);
    if (unlisted > 0) findings.push(`${unlisted} more, all right`);
    return [["Ran", `${dagId}, tasks: ${tasks}`], ...findings.map((text): SummaryRow => ["Checked", text])];
  });
}
