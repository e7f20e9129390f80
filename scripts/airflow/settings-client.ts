import { stripVTControlCharacters } from "node:util";
import pLimit from "p-limit";
import type { Connection } from "../../support/airflow-connection";
import type { Pool } from "../../support/manifest";
import { UserError } from "../../support/user-error";
import { ApiError, type GoogleClient } from "../google/client";
import { type CommandResult, ComposerClient, type Environment } from "../google/composer";
import { GCLOUD_PATIENCE_SECONDS, Patience } from "../google/patience";
import { AirflowClient } from "./client";
import { ImportFiles } from "./import-files";
import {
  comparePool,
  type Comparison,
  findDifferences,
  hasSameFields,
  idOf,
  matchesJson,
  REQUESTS_AT_ONCE,
  type Setting,
  type ShownConnection,
} from "./settings";

/** Each command starts a whole Airflow process in the environment. */
const COMMANDS_AT_ONCE = 3;
/** Of the variables that the REST API does not show, this many are read back at a command each. */
const VARIABLES_READ_BY_COMMAND = 3;
const ALL_IMPORTED = /^(\d+) of \1 variables successfully updated/m;
const HIDDEN_WARNING = /The variable (\S+) is defined in the (\S+) secrets backend/g;
const ABSENT = /does not exist|Did not find a connection|Connection not found/;
const ID_TAKEN = /Could not import connection (\S+): connection already exists/g;
const NOT_AS_SENT =
  "Airflow shows another value than was sent. Either it was changed again at once, or a secret of that name hides it";

/** The output of a command that must have succeeded. */
function outputOf({ exitCode, lines }: CommandResult): string {
  if (exitCode !== 0) throw new UserError(`Airflow exited with ${exitCode}: ${lines.slice(-5).join(" / ")}`);
  // Each line may or may not keep its line break.
  return lines.map((line) => line.replace(/\n$/, "")).join("\n");
}

function isAbsent({ exitCode, lines }: CommandResult): boolean {
  return exitCode !== 0 && lines.some((line) => ABSENT.test(line));
}

/** The rows that a command printed with --output=json, each of which starts with this field. */
function rowsIn<Row>(result: CommandResult, firstField: string): Row[] {
  const rows = new RegExp(`\\[\\s*\\{\\s*"${firstField}".*\\}\\s*\\]`, "s");
  try {
    return JSON.parse(rows.exec(stripVTControlCharacters(outputOf(result)))?.[0] ?? "[]") as Row[];
  } catch (error) {
    // The parser's own message would quote the output, which may hold a password.
    throw error instanceof SyntaxError
      ? new UserError("Airflow's command printed JSON that is not valid")
      : error;
  }
}

/** The command line turns each value into text, as Python spells it. */
function isPrintedAs(declared: unknown, printed: unknown): boolean {
  if (typeof declared === "number") return Number(printed) === declared;
  return printed === (typeof declared === "boolean" ? (declared ? "True" : "False") : declared);
}

/** Composer gives the output by lines, and may break them at a carriage return too. */
function byLines(text: string): string {
  return `\n${text}\n`.replace(/\r\n?/g, "\n");
}

/** What the file for `import` holds. */
function entriesOf(settings: readonly Setting[]): object {
  const entryOf = (setting: Setting): unknown =>
    // Airflow stores a string as it is, even one that holds JSON. It would respell any other type.
    setting.kind === "variables" && setting.description
      ? { value: setting.value, description: setting.description }
      : setting.value;
  return Object.fromEntries(settings.map((setting) => [setting.key, entryOf(setting)]));
}

/** Changes an environment's variables, pools and connections, for a deploy and for `sync`. */
export class SettingsClient {
  private readonly composer: ComposerClient;
  private readonly files: ImportFiles;
  private readonly limit = pLimit(COMMANDS_AT_ONCE);

  constructor(
    private readonly google: GoogleClient,
    private readonly environment: Environment,
  ) {
    const patient = google.withPatience(new Patience(GCLOUD_PATIENCE_SECONDS));
    this.composer = new ComposerClient(patient, environment.name);
    this.files = new ImportFiles(patient, this.composer, environment.storageConfig.bucket);
  }

  /**
   * Sets them with one command for each kind, and reads them back. Gives the cause for each that is not right.
   * It overwrites what is there, so a connection must be the stack's already.
   */
  async set(settings: readonly Setting[]): Promise<Map<Setting, string>> {
    let output = "";
    for (const kind of new Set(settings.map((setting) => setting.kind))) {
      const entries = entriesOf(settings.filter((setting) => setting.kind === kind));
      const result = await this.files.import(kind, entries, kind === "connections" ? ["--overwrite"] : []);
      output += `${outputOf(result)}\n`;
    }
    return this.readBack(settings, output);
  }

  /**
   * Adds connections with one command, and overwrites none. Gives those whose id someone else's has. One that is
   * as declared and has no password is not among them: nothing is lost with it, and a killed deploy may have made it.
   */
  async addConnections(connections: readonly Setting[]): Promise<Setting[]> {
    if (connections.length === 0) return [];
    const output = outputOf(await this.files.import("connections", entriesOf(connections)));
    const takenIds = new Set([...output.matchAll(ID_TAKEN)].map(([, id]) => id));
    const existing = connections.filter(({ key }) => takenIds.has(key));
    // The command prints passwords, so it is run only for those that could be ours.
    const differences = await this.differencesByApi(existing);
    const foreign = existing.filter((setting) => differences?.get(setting) === "different");
    const alike = existing.filter((setting) => !foreign.includes(setting));
    return [...foreign, ...(await this.differingByCommand(alike, { passwordDiffers: true }))];
  }

  /** Gives the cause for each that DAGs would not get as declared. */
  async readBack(settings: readonly Setting[], importOutput = ""): Promise<Map<Setting, string>> {
    const failures = this.findHidden(settings, importOutput);
    const visible = settings.filter((setting) => !failures.has(setting));
    for (const setting of await this.findAltered(visible, importOutput)) failures.set(setting, NOT_AS_SENT);
    return failures;
  }

  /**
   * Deletes what it can through the REST API, which costs none of the day's commands. Gives the ids that are gone.
   * @param ids as from `idOf`
   */
  async removeByApi(ids: readonly string[]): Promise<Set<string>> {
    const airflow = new AirflowClient(this.google, this.environment);
    const gone = new Set<string>();
    try {
      for (const kind of ["variables", "pools", "connections"] as const) {
        const keys = ids.filter((id) => id.startsWith(`${kind}/`)).map((id) => id.slice(kind.length + 1));
        if (keys.length === 0) continue;
        if (airflow.major === 3) {
          if (await airflow.deleteSettings(kind, keys)) for (const key of keys) gone.add(`${kind}/${key}`);
          continue;
        }
        // Otherwise a 404 from something in front of Airflow would read as a setting that is gone.
        await airflow.requireSettings(kind);
        for (let start = 0; start < keys.length; start += REQUESTS_AT_ONCE) {
          const some = keys.slice(start, start + REQUESTS_AT_ONCE);
          await Promise.all(some.map((key) => airflow.deleteSetting(kind, key)));
          for (const key of some) gone.add(`${kind}/${key}`);
        }
      }
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
    }
    return gone;
  }

  /** Airflow's command line deletes only one at a time. */
  async removeByCommand(id: string): Promise<void> {
    const [kind = "", key = ""] = id.split("/");
    const result = await this.run(kind, "delete", key);
    if (!isAbsent(result)) outputOf(result);
  }

  /**
   * Those that the command line does not show as declared, at one command for each but pools. `variables export`
   * would need only one, but it writes out every variable, and those made by hand may be secrets.
   */
  async differingByCommand(
    settings: readonly Setting[],
    { passwordDiffers = false } = {},
  ): Promise<Setting[]> {
    const pools = settings.some(({ kind }) => kind === "pools") ? await this.listPools() : undefined;
    const matches = await Promise.all(
      settings.map(async ({ kind, key, value }) => {
        if (kind === "pools") return comparePool(value, pools?.get(key)) === "same";
        if (kind === "connections") return this.hasConnection(key, value, passwordDiffers);
        const result = await this.run(kind, "get", key);
        // Log lines may surround the value.
        return !isAbsent(result) && byLines(outputOf(result)).includes(byLines(value));
      }),
    );
    return settings.filter((_, index) => !matches[index]);
  }

  /** DAGs read a secret or an environment variable before the database, which is all that the REST API shows. */
  private findHidden(settings: readonly Setting[], importOutput: string): Map<Setting, string> {
    const { envVariables = {} } = this.environment.config.softwareConfig;
    const warnings = [...stripVTControlCharacters(importOutput).matchAll(HIDDEN_WARNING)];
    const backends = new Map(warnings.map(([, key, backend]) => [`variables/${key}`, backend]));
    const hidden = new Map<Setting, string>();
    for (const setting of settings.filter(({ kind }) => kind !== "pools")) {
      const name = `AIRFLOW_${setting.kind === "variables" ? "VAR" : "CONN"}_${setting.key.toUpperCase()}`;
      const backend = backends.get(idOf(setting));
      // Airflow 2 warns only of the first place in which it looks.
      if (name in envVariables) hidden.set(setting, `the environment variable ${name} hides it; remove one`);
      else if (backend) hidden.set(setting, `a secret of that name in ${backend} hides it; remove one`);
    }
    return hidden;
  }

  /** Those that Airflow does not have as they were sent. */
  private async findAltered(settings: readonly Setting[], importOutput: string): Promise<Setting[]> {
    if (settings.length === 0) return [];
    const { airflowConfigOverrides: options = {} } = this.environment.config.softwareConfig;
    const couldHideUnannounced =
      options["secrets-backend"] && /ERROR|CRITICAL|FATAL/i.test(options["logging-logging_level"] ?? "");
    if (couldHideUnannounced) return this.differingByCommand(settings);

    const differences = await this.differencesByApi(settings);
    const unconfirmed = differences ? [...differences.keys()] : settings;
    const unseen = unconfirmed.filter(
      (setting) => setting.kind === "variables" && (differences?.get(setting) ?? "masked") === "masked",
    );
    const unread = ALL_IMPORTED.test(importOutput) ? unseen.slice(VARIABLES_READ_BY_COMMAND) : [];
    const altered = await this.differingByCommand(unconfirmed.filter((setting) => !unread.includes(setting)));
    if (altered.some((setting) => unseen.includes(setting)))
      return [...altered, ...(await this.differingByCommand(unread))];
    if (unread.length > 0) {
      console.error(
        `Airflow's REST API ${differences ? "masks" : "could not be asked for"} ${unseen.length} variables, so ` +
          `${VARIABLES_READ_BY_COMMAND} of them were read back. Airflow's import reported that it stored them all.`,
      );
    }
    return altered;
  }

  /** The REST API compares any number with no command, but `webAccess` may shut this machine out of it. */
  private async differencesByApi(
    settings: readonly Setting[],
  ): Promise<Map<Setting, Comparison> | undefined> {
    try {
      return await findDifferences(new AirflowClient(this.google, this.environment), settings);
    } catch (error) {
      if (error instanceof ApiError) return undefined;
      throw error;
    }
  }

  private async listPools(): Promise<Map<string, Pool>> {
    type Row = { pool: string; slots: string; description: string | null };
    const rows = rowsIn<Row>(await this.run("pools", "list", "--output=json"), "pool");
    return new Map(
      rows.map((row) => [row.pool, { slots: Number(row.slots), description: row.description ?? "" }]),
    );
  }

  private async hasConnection(id: string, declared: Connection, passwordDiffers: boolean): Promise<boolean> {
    type Row = ShownConnection & { password: string | null; extra_dejson: unknown };
    const result = await this.run("connections", "get", id, "--output=json");
    const [row] = isAbsent(result) ? [] : rowsIn<Row>(result, "id");
    if (!row || (passwordDiffers && row.password)) return false;
    return (
      hasSameFields(declared, row) &&
      matchesJson(JSON.parse(declared.extra ?? "{}"), row.extra_dejson, isPrintedAs)
    );
  }

  /** Keys hold nothing that a shell would change, so it does not matter how Composer splits parameters. */
  private run(command: string, subcommand: string, ...parameters: string[]): Promise<CommandResult> {
    return this.limit(() => this.composer.airflow(command, subcommand, parameters));
  }
}
