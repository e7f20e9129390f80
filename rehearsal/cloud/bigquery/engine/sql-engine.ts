import type { ChildProcess } from "node:child_process";
import { mkdirSync, mkdtempSync } from "node:fs";
import path from "node:path";
import { createInterface } from "node:readline";
import pLimit from "p-limit";
import { PACKAGE_ROOT } from "../../../../support/package-root";
import { DataError, type Field, parseSchema, type Rows, type TableData } from "../../../data";
import { canonicalDecimal } from "../../../data/decimals";
import { jsonBlocks, MOST_UNPACKED_ROWS, packJson } from "../../../data/rows";
import { allFields } from "../../../data/schema";
import { mapScalars } from "../../../data/values";
import { lastLines, startProcess, stopProcess } from "../../../../support/processes";
import { Unsupported } from "../../core/errors";
import type { Table } from "../catalog";
import { type DatasetName, tableLabel, type TableName } from "../names";
import { fromWireRows, type WireRow } from "../wire-rows";
import type { EngineReply, EngineTable } from "./protocol";

/** Gives a Python that has local-bigquery and DuckDB's extension wheels. Called when it is first needed. */
export type FindEngine = () => Promise<{ readonly python: string }>;

export interface EngineQuery {
  readonly projectId: string;
  readonly dryRun: boolean;
  readonly config: object;
  /** Every dataset that the query could touch. */
  readonly datasets: readonly DatasetName[];
  /** Every table that the query could touch, each view after the tables under it. */
  readonly tables: readonly Table[];
  /** Whether the catalog still holds this very table. */
  readonly isCurrent: (table: Table) => boolean;
}

interface Bridge {
  readonly process: ChildProcess;
  readonly replies: AsyncIterator<string>;
  readonly errors: string[];
}

const PYTHONPATH = path.join(PACKAGE_ROOT, "rehearsal/cloud/bigquery");
const ENGINE_BIGNUMERIC = { precision: 38, scale: 18 };

/** Why the engine would change this table's values, if it would. */
function beyondEngine({ name, schema, rows }: Table): string | undefined {
  let problem: string | undefined;
  const check = (field: Field, value: string): void => {
    if (field.type !== "BIGNUMERIC" || canonicalDecimal(value, ENGINE_BIGNUMERIC) === value) return;
    problem = `SQL on a BIGNUMERIC wider than 20 digits and 18 decimals, as in ${tableLabel(name)}.${field.name}`;
  };
  if (allFields(schema).some((field) => field.type === "BIGNUMERIC")) {
    for (const row of rows) mapScalars(schema, row, check);
  }
  return problem;
}

/**
 * The emulator local-bigquery, used for SQL and Parquet alone. It holds copies of the catalog's tables, sent
 * when a query first needs them, and speaks over its standard input, so it has no port and ends with this process.
 */
export class SqlEngine {
  private bridge?: Promise<Bridge>;
  private readonly copies = new Map<string, Table>();
  /** Tables that a statement may have changed in the engine. */
  private written: TableName[] = [];
  /** The queries that made what only the engine holds, such as routines. */
  private definitions: readonly EngineQuery[] = [];
  private readonly inTurn = pLimit(1);

  constructor(
    private readonly workDir: string,
    private readonly find?: FindEngine,
  ) {}

  query(query: EngineQuery): Promise<EngineReply> {
    return this.inTurn(async () => {
      const reply = await this.run(await this.started(), query);
      if (reply.changedRoutines) this.definitions = [...this.definitions, query];
      return reply;
    });
  }

  /** Notes the routines, and gives a function that puts them back. Copies of tables need no such care. */
  checkpoint(): () => Promise<void> {
    const { definitions } = this;
    return () =>
      this.inTurn(async () => {
        if (this.definitions === definitions) return;
        await this.stop();
        this.definitions = definitions;
        this.bridge = undefined;
        this.copies.clear();
      });
  }

  private async run(
    bridge: Bridge,
    { tables, datasets, isCurrent, ...request }: EngineQuery,
  ): Promise<EngineReply> {
    const wanted = new Map(tables.map((table) => [tableLabel(table.name), table]));
    const isKept = (table: Table): boolean => {
      // A view is always sent again: the tables under it may have changed shape.
      if (table.settings.view) return false;
      const wantedVersion = wanted.get(tableLabel(table.name));
      if (wantedVersion) return wantedVersion === table;
      // A large table would take seconds to send again.
      return table.rows.length > MOST_UNPACKED_ROWS && isCurrent(table);
    };
    const stale = [...this.copies.values()].filter((table) => !isKept(table)).map((table) => table.name);
    const drop = [...stale, ...this.written];
    for (const name of drop) this.copies.delete(tableLabel(name));
    const fresh = tables.filter((table) => !this.copies.has(tableLabel(table.name)));
    const add = fresh.map((table) => ({
      resource: {
        ...table.settings,
        tableReference: table.name,
        schema: { fields: table.schema },
        lastModifiedTime: table.version.lastModifiedTime,
      },
      unsupported: beyondEngine(table),
    }));
    const kept = Array.from(this.copies.values(), ({ name }) => ({ ...name, tableId: undefined }));
    const message = { operation: "query", datasets: [...datasets, ...kept], drop, add, ...request };
    const reply = await this.ask(
      bridge,
      message,
      fresh.map((table) => table.rows),
    );
    for (const table of fresh) this.copies.set(tableLabel(table.name), table);
    this.written = reply.writes.map((write) => write.table);
    return reply;
  }

  async readParquet(file: string, rename: (column: string) => string): Promise<TableData> {
    const { result, error, rowsOf } = await this.inTurn(async () =>
      this.ask(await this.started(), { operation: "parquet", file }),
    );
    if (!result) throw new DataError(error?.message);
    const fields = result.resource.schema.fields.map((field) => ({
      ...field,
      name: rename(String(field.name)),
    }));
    const schema = parseSchema(fields);
    return { schema, rows: fromWireRows(schema, rowsOf(result)) };
  }

  async stop(): Promise<void> {
    const bridge = await this.bridge?.catch(() => undefined);
    if (bridge) await stopProcess(bridge.process);
  }

  private async started(): Promise<Bridge> {
    if (this.bridge) return this.bridge;
    const bridge = await (this.bridge = this.start());
    for (const query of this.definitions) await this.run(bridge, query);
    return bridge;
  }

  private async ask(
    { process, replies, errors }: Bridge,
    request: object,
    tables: readonly Rows[] = [],
  ): Promise<EngineReply> {
    // If the engine has ended, the lack of a reply says so.
    const send = (line: string | Buffer): Promise<unknown> =>
      new Promise((resolve) => {
        process.stdin?.write(line);
        process.stdin?.write("\n", resolve);
      });
    await send(JSON.stringify(request));
    for (const rows of tables) {
      for (const block of jsonBlocks(rows)) await send(block);
      await send("");
    }

    const blocks: (() => Buffer)[] = [];
    const rowsOf = function* (table: EngineTable): Generator<WireRow> {
      for (const index of table.blocks) yield* JSON.parse(String(blocks[index]?.())) as WireRow[];
    };
    for (;;) {
      const line = await replies.next();
      if (line.done) throw new Error(`The SQL engine ended:\n${lastLines(errors.join(""), 20)}`);
      if (!line.value.startsWith("[")) return { ...(JSON.parse(line.value) as EngineReply), rowsOf };
      blocks.push(packJson(line.value));
    }
  }

  private async start(): Promise<Bridge> {
    if (!this.find) throw new Unsupported("SQL or Parquet when it is started without a BigQuery engine");
    const { python } = await this.find();
    mkdirSync(this.workDir, { recursive: true });
    const cwd = mkdtempSync(path.join(this.workDir, "engine-"));
    const env = { HOME: cwd, PYTHONPATH, TZ: "UTC" };
    const process = startProcess(python, ["-s", "-m", "engine.bridge"], { cwd, env, stdio: "pipe" });
    const errors: string[] = [];
    process.on("error", (error) => errors.push(error.message));
    process.stdin?.on("error", (error) => errors.push(error.message));
    process.stderr?.setEncoding("utf8").on("data", (text: string) => errors.push(text));
    const replies = createInterface(process.stdout as NodeJS.ReadableStream)[Symbol.asyncIterator]();
    return { process, replies, errors };
  }
}
