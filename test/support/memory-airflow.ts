import { readFileSync } from "node:fs";
import { createServer, type IncomingMessage } from "node:http";
import { json } from "node:stream/consumers";
import { parseArgs } from "node:util";
import { startFrontDoor } from "../../rehearsal/airflow/front-door";
import type { AirflowSpec, CommandResult, LocalCloud, RunningAirflow } from "../../rehearsal/cloud";
import { type Listener, listenOnLoopback } from "../../rehearsal/cloud/core/server";

const says = (line: string, exitCode = 0) => ({ exitCode, output: `${line}\n` });
const asPrinted = (_key: string, value: unknown) =>
  typeof value === "boolean" ? (value ? "True" : "False") : typeof value === "number" ? String(value) : value;
const listOf = (field: string, items: object[]) => ({ [field]: items, total_entries: items.length });

/**
 * Answers the `variables`, `pools` and `connections` commands with the words and exit codes of Airflow's CLI, from memory.
 * Once it is served, its REST API lists and deletes them, and has no DAG.
 */
export class MemoryAirflow implements RunningAirflow {
  uri = "http://127.0.0.1:9";
  readonly variables = new Map<string, string>();
  readonly pools = new Map<string, { slots: string; description: string }>();
  readonly connections = new Map<string, Record<string, any>>();
  readonly commands: (readonly string[])[] = [];
  /** The REST API's replies. The first pattern that matches the path answers; a string is sent as text. */
  readonly routes: [RegExp, (path: string) => object | string | undefined][] = [
    [
      /\/connections\/[^/]+$/,
      (path) => {
        const connection = this.connections.get(path.replace(/.*\//, ""));
        return connection && { ...connection, password: undefined };
      },
    ],
    [
      /variables$/,
      () =>
        listOf(
          "variables",
          [...this.variables].map(([key, value]) => ({ key, value })),
        ),
    ],
    [
      /pools$/,
      () =>
        listOf(
          "pools",
          [...this.pools].map(([name, pool]) => ({ ...pool, name, slots: Number(pool.slots) })),
        ),
    ],
    [
      /connections$/,
      () =>
        listOf(
          "connections",
          [...this.connections.keys()].map((connection_id) => ({ connection_id })),
        ),
    ],
    [/dags$/, () => listOf("dags", [])],
    [/importErrors$/, () => listOf("import_errors", [])],
  ];
  /** Whether an object of the bucket has reached the command line. */
  sees: (object: string) => boolean = () => true;
  restarts = 0;
  stopped = false;
  private cloud?: LocalCloud;
  private listeners: Listener[] = [];

  constructor(public spec: AirflowSpec) {}

  /** Gives it the environment's bucket, and an address. */
  async serve(cloud: LocalCloud): Promise<void> {
    const api = await listenOnLoopback(
      createServer(async (request, response) => {
        const path = (request.url ?? "").replace(/\?.*/, "");
        const reply =
          (await this.deleteByApi(request, path)) ??
          this.routes.find(([pattern]) => pattern.test(path))?.[1](path);
        const isText = typeof reply === "string";
        response.writeHead(reply === undefined ? 404 : 200, {
          "content-type": isText ? "text/plain" : "application/json",
        });
        response.end(isText ? reply : JSON.stringify(reply ?? { detail: "Not found" }));
      }),
    );
    const frontDoor = await startFrontDoor(cloud, {
      key: "unchecked",
      port: async () => Number(new URL(api.url).port),
    });
    this.cloud = cloud;
    this.uri = frontDoor.url;
    this.listeners = [api, frontDoor];
  }

  async update(spec: AirflowSpec): Promise<void> {
    this.spec = spec;
    this.restarts += 1;
  }

  async stop(): Promise<void> {
    this.stopped = true;
    await Promise.all(this.listeners.splice(0).map((listener) => listener.close()));
  }

  async runCommand(args: readonly string[]): Promise<CommandResult> {
    this.commands.push(args);
    try {
      const options = { output: { type: "string", short: "o" }, overwrite: { type: "boolean" } } as const;
      const { positionals, values } = parseArgs({ args: [...args], options, allowPositionals: true });
      return this.answer(positionals, values.overwrite);
    } catch (error) {
      return { exitCode: 2, output: `airflow command error: ${(error as Error).message}, see help above.\n` };
    }
  }

  /** Undefined for any other request, and for a key that is not there. */
  private async deleteByApi(request: IncomingMessage, path: string): Promise<object | undefined> {
    const [, kind, key = ""] = /^\/api\/v\d\/(variables|pools|connections)(?:\/(.+))?$/.exec(path) ?? [];
    if (!kind) return undefined;
    const settings = this[kind as "variables" | "pools" | "connections"];
    if (request.method === "DELETE") return settings.delete(key) ? {} : undefined;
    if (request.method !== "PATCH" || key || this.spec.airflowMajor !== 3) return undefined;
    const [{ entities }] = ((await json(request)) as any).actions;
    return { delete: { success: entities.filter((one: string) => settings.delete(one)), errors: [] } };
  }

  private answer([command, verb, ...parameters]: string[], overwrite = false): CommandResult {
    const [key = "", value = "", description = ""] = parameters;
    const variable = this.variables.get(key);
    switch (`${command} ${verb} ${parameters.length}`) {
      case "variables import 1":
        return this.import(key, "Missing variables file.", (name, entry) => {
          const isDescribed = this.spec.airflowMajor === 3 && typeof entry === "object";
          const text = isDescribed ? entry.value : entry;
          this.variables.set(name, typeof text === "string" ? text : JSON.stringify(text, null, 2));
        });
      case "variables set 2":
        this.variables.set(key, value);
        return says(`Variable ${key} created`);
      case "variables get 1":
        return variable === undefined ? says(`Variable ${key} does not exist`, 1) : says(variable);
      case "variables delete 1":
        this.variables.delete(key);
        return says(`Variable ${key} deleted`);
      case "pools import 1":
        return this.import(key, `Missing pools file ${key}`, (name, { slots, description }) =>
          this.pools.set(name, { slots: String(slots), description }),
        );
      case "pools list 0":
        return says(JSON.stringify([...this.pools].map(([pool, rest]) => ({ pool, ...rest }))));
      // The upgrade test runs a release that sets pools one by one.
      case "pools set 3":
        this.pools.set(key, { slots: value, description });
        return says(`Pool ${key} created`);
      case "pools get 1":
        return says(JSON.stringify([{ pool: key, ...this.pools.get(key) }]));
      case "pools delete 1":
        return this.pools.delete(key) ? says(`Pool ${key} deleted`) : says(`Pool ${key} does not exist`, 1);
      case "connections import 1":
        return this.import(key, "Missing connections file.", (id, fields) => {
          const earlier = this.connections.get(id);
          if (earlier && !overwrite) return `Could not import connection ${id}: connection already exists.`;
          this.connections.set(id, { ...fields, ...(earlier?.password && { password: earlier.password }) });
          return `Imported connection ${id}`;
        });
      case "connections get 1": {
        if (!this.connections.has(key)) return says("Connection not found.", 1);
        const { extra, ...fields } = this.connections.get(key)!;
        return says(
          JSON.stringify([{ id: 1, ...fields, extra_dejson: JSON.parse(extra ?? "{}") }], asPrinted),
        );
      }
      case "connections delete 1":
        return this.connections.delete(key)
          ? says(`Successfully deleted connection with \`conn_id\`=${key}`)
          : says(`Did not find a connection with \`conn_id\`=${key}`, 1);
      default:
        throw new Error("unrecognized arguments");
    }
  }

  private import(file: string, ifMissing: string, set: (key: string, value: any) => unknown): CommandResult {
    const name = /^\/home\/airflow\/gcs\/(.*)/.exec(file)?.[1];
    const object = name && this.sees(name) && this.cloud?.objects.find(this.spec.bucket, name);
    if (!object) return says(ifMissing, 1);
    const entries = Object.entries(JSON.parse(readFileSync(object.file, "utf8")));
    const lines = entries.map(([key, value]) => set(key, value)).filter((line) => typeof line === "string");
    const count = entries.length;
    const isVariables = ifMissing.includes("variables");
    return says(
      lines.join("\n") ||
        (isVariables ? `${count} of ${count} variables successfully updated.` : `Uploaded ${count} pool(s)`),
    );
  }
}
