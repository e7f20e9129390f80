import { spawn } from "node:child_process";
import os from "node:os";
import { Command } from "commander";
import type { TableData, Value } from "../rehearsal/data";
import { UserError } from "../support/user-error";
import { findKept, type KeptRehearsal } from "./rehearse/kept";

interface LocalOptions {
  readonly sql?: string;
  readonly json?: boolean;
}

function cellText(value: Value | undefined): string {
  if (value === null || value === undefined) return "NULL";
  return typeof value === "string" ? value.replaceAll("\n", "\\n") : JSON.stringify(value);
}

function formatTable({ schema, rows }: TableData): string {
  const columns = schema.map(({ name }) => [name, ...Array.from(rows, (row) => cellText(row[name]))]);
  const padded = columns.map((cells) => {
    const width = cells.reduce((widest, cell) => Math.max(widest, cell.length), 0);
    return cells.map((cell) => cell.padEnd(width));
  });
  const lines = (padded[0] ?? []).map((_, index) => padded.map((cells) => cells[index]).join("  "));
  return lines.map((line) => line.trimEnd()).join("\n");
}

async function query({ cloudUrl, project, env }: KeptRehearsal, sql: string): Promise<TableData> {
  const body = JSON.stringify({ sql, projectId: project });
  const headers = { authorization: `Bearer ${env.GOOGLE_OAUTH_ACCESS_TOKEN}` };
  const response = await fetch(`${cloudUrl}/_control/bigquery/query`, { method: "POST", headers, body });
  const reply = (await response.json()) as TableData & { error?: { message: string } };
  if (reply.error) throw new UserError(reply.error.message);
  return reply;
}

/** Resolves to the exit code that a shell would report. */
function runAgainst({ env }: KeptRehearsal, program: string, args: readonly string[]): Promise<number> {
  const child = spawn(program, args, { env, stdio: "inherit" });
  // The terminal sends Ctrl-C to the command as well, which decides what comes of it.
  process.on("SIGINT", () => undefined).on("SIGTERM", () => child.kill());
  return new Promise((resolve, reject) => {
    child.once("error", (error) => reject(new UserError(`Cannot run ${program}: ${error.message}`)));
    child.once("exit", (code, signal) => resolve(signal ? 128 + os.constants.signals[signal] : (code ?? 1)));
  });
}

async function local([program, ...args]: readonly string[], { sql, json }: LocalOptions): Promise<void> {
  if (sql !== undefined && program === undefined) {
    const result = await query(findKept(), sql);
    console.log(json ? JSON.stringify(result.rows, null, 2) : formatTable(result) || "Done.");
  } else if (sql === undefined && program !== undefined) {
    process.exitCode = await runAgainst(findKept(), program, args);
  } else {
    throw new UserError('Give either a command, as in `local -- cdktf diff`, or `--sql "SELECT ..."`.');
  }
}

export const command = new Command("local")
  .description("Run a command or a query against the rehearsal that `rehearse --keep` left up in this folder")
  .argument("[command...]", "any command, after --")
  .option("--sql <query>", "run GoogleSQL on the local data, and print the rows")
  .option("--json", "print the rows as JSON")
  .passThroughOptions()
  .action(local);
