import { Command } from "commander";
import { counted, firstFew } from "../support/counted";
import type { LeftOut } from "../support/folders";
import { UserError } from "../support/user-error";
import type { DagCheck } from "./check/dags";
import { runApp } from "./stack/app";
import { chooseStack, configOption, offline } from "./stack/open";
import type { Stack } from "./stack/stack";

interface CheckOptions {
  readonly config?: string;
  readonly dags?: boolean;
  readonly fresh?: boolean;
  readonly json?: boolean;
}

interface StackReport extends Partial<DagCheck> {
  readonly name: string;
  readonly files: number;
  readonly variables: number;
  readonly leftOut: readonly LeftOut[];
  readonly notSearched: Stack["notSearched"];
  readonly warnings: readonly string[];
  readonly problems: readonly string[];
}

async function checkStack(stack: Stack, { dags, fresh = false }: CheckOptions): Promise<StackReport> {
  const { name, files, environments, leftOut, notSearched, warnings } = stack;
  const variables = environments.flatMap((environment) => environment.variables).length;
  const report = { name, files: files.length, variables, leftOut, notSearched, warnings };
  if (!dags || environments.length === 0) return { ...report, problems: [] };
  console.error(`Checking the DAG files of ${report.name} in Airflow`);
  // Loaded only now: the rehearsal's modules would double the time of a plain check.
  // eslint-disable-next-line @typescript-eslint/no-require-imports
  const { checkDags } = require("./check/dags") as typeof import("./check/dags");
  return { ...report, ...(await checkDags(stack, fresh)) };
}

/** Caches take one line, by their last names, as there is one in nearly every folder. */
function leftOutLines(leftOut: readonly LeftOut[]): string[] {
  const caches = leftOut.filter(({ reason }) => reason === "cache");
  const lines = leftOut
    .filter(({ reason }) => reason !== "cache")
    .map(({ name, reason }) => `${name} (${reason})`);
  const kinds = new Set(
    caches.map(({ name }) => name.replace(/^.*\/(?=.)/, "").replace(/^.+(?=\.py[co]$)/, "*")),
  );
  if (caches.length > 0) lines.push(`${[...kinds].join(", ")} (caches and tools' files)`);
  return lines.map((line) => `  not uploaded: ${line}`);
}

function importLines({ imported, reused = 0, importedEveryTime = [] }: StackReport): string[] {
  if (imported === undefined) return [];
  const advice = reused > 0 ? " from the last check; --fresh imports all" : "";
  const reasons = new Set(importedEveryTime.map(({ reason }) => reason));
  return [
    `  imported ${counted(imported, "DAG file")}, reused ${counted(reused, "result")}${advice}`,
    ...[...reasons].map((reason) => {
      const names = importedEveryTime.filter((file) => file.reason === reason).map(({ name }) => name);
      return `  imported every time: ${firstFew(names)} (${reason})`;
    }),
  ];
}

function show(report: StackReport): void {
  const { name, files, variables, leftOut, notSearched, warnings, dags, notChecked = [], problems } = report;
  const contents = [counted(files, "file"), counted(variables, "variable")];
  if (dags) contents.push(counted(dags.length, "DAG"));
  if (problems.length === 0) console.log(`✓ ${name}: ${contents.join(", ")}`);
  else console.error([`✗ ${name}: ${counted(problems.length, "problem")}`, ...problems].join("\n\n"));
  for (const line of [...importLines(report), ...leftOutLines(leftOut)]) console.log(line);
  for (const file of notSearched) console.log(`  not searched for secrets: ${file.name} (${file.reason})`);
  for (const note of notChecked) console.log(`  not checked: ${note}`);
  for (const warning of warnings) console.log(`  warning: ${warning}`);
}

async function check(stackName: string | undefined, options: CheckOptions): Promise<void> {
  if (options.fresh && !options.dags) throw new UserError("--fresh applies to DAG files: add --dags");
  // This synthesizes, and so checks, every stack.
  const all = await runApp(offline(options.config));
  const named = stackName === undefined ? undefined : chooseStack(all, stackName);
  if (named?.bootstrap && !options.json) console.log(`✓ ${named.name}`);

  const reports: StackReport[] = [];
  for (const stack of (named ? [named] : all).filter(({ bootstrap }) => !bootstrap)) {
    const report = await checkStack(stack, options);
    reports.push(report);
    if (!options.json) show(report);
  }
  const problems = reports.flatMap((report) => report.problems);
  if (options.json)
    console.log(JSON.stringify({ ok: problems.length === 0, problems, stacks: reports }, null, 2));
  process.exitCode = problems.length === 0 ? 0 : 1;
}

export const command = new Command("check")
  .description("Validate the config offline, and with --dags import the DAG files in the stack's Airflow")
  .argument("[stack]", "the stack's name in the config (default: all)")
  .addOption(configOption())
  .option("--dags", "also report import errors, duplicate DAG ids, and variables that are not declared")
  .option("--fresh", "with --dags, import every file and reuse no earlier result")
  .option("--json", "print the result as JSON")
  .action(check);
