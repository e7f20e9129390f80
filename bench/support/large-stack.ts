import { mkdirSync, writeFileSync } from "node:fs";
import path from "node:path";
import { stringify } from "yaml";
import { DAG_KINDS, type DagSubject, SHARED_MODULES } from "./large-stack-dags";

const [DAG_FILES, VARIABLES] = [200, 100];
const TEAMS = "billing finance growth logistics marketing platform product risk sales support".split(" ");
const TOPICS =
  "accounts campaigns clicks invoices leads orders payouts refunds returns sessions stock tickets".split(" ");
const SETTINGS =
  "batch_size channel currency lookback_days max_rows region source threshold tier timezone".split(" ");
const SCHEDULES = ['"@daily"', '"@hourly"', '"0 6 * * *"', '"30 2 * * 1"', "None"];

export interface LargeStackDag {
  readonly id: string;
  /** An absolute path. */
  readonly file: string;
  readonly tasks: number;
}

export interface LargeStack {
  readonly stackName: string;
  readonly dags: readonly LargeStackDag[];
  /** The first DAG of three tasks. */
  readonly dagToEdit: LargeStackDag;
  /** The path of a module that some of the DAG files import. */
  readonly sharedModule: string;
}

/** Lehmer's generator, from a fixed seed, so that every run writes the same project. */
function seededPicker(): <Item>(items: readonly Item[]) => Item {
  let state = 20240101;
  return <Item>(items: readonly Item[]) => {
    state = (state * 48271) % 2147483647;
    return items[state % items.length] as Item;
  };
}

/** Writes a synthetic project on Airflow 2, with 200 DAG files and 100 variables, whose rehearsal passes. */
export function writeLargeStack(folder: string): LargeStack {
  const write = (name: string, text: string): string => {
    const file = path.resolve(folder, name);
    mkdirSync(path.dirname(file), { recursive: true });
    writeFileSync(file, text);
    return file;
  };
  const keys = TEAMS.flatMap((team) => SETTINGS.map((setting) => `${team}_${setting}`)).slice(0, VARIABLES);
  const large = {
    project: "acme-large",
    region: "us-central1",
    disposable: true,
    environment: { imageVersion: "composer-3-airflow-2" },
    dags: "dags",
    variables: Object.fromEntries(keys.map((key, index) => [key, String(index + 1)])),
    buckets: { exports: { access: "write" } },
    datasets: { warehouse: { access: "write" } },
  };
  write("composer-stack.yaml", stringify({ stacks: { large } }));
  for (const [name, text] of Object.entries(SHARED_MODULES)) write(`dags/${name}`, text);

  const pick = seededPicker();
  const kinds = DAG_KINDS.flatMap((kind) => Array.from({ length: kind.percent }, () => kind));
  const dags = Array.from({ length: DAG_FILES }, (_, index): LargeStackDag => {
    const [team, topic, kind] = [pick(TEAMS), pick(TOPICS), pick(kinds)];
    const name = `${topic}_${kind.name}_${index}`;
    const id = `${team}_${name}`;
    const subject: DagSubject = {
      id,
      name,
      team,
      topic,
      schedule: pick(SCHEDULES),
      variable: `${team}_${pick(SETTINGS)}`,
    };
    for (const [template, text] of Object.entries(kind.templates?.(subject) ?? {}))
      write(`dags/${team}/${template}`, text);
    return { id, file: write(`dags/${team}/${name}.py`, kind.source(subject)), tasks: kind.tasks };
  });
  return {
    stackName: "large",
    dags,
    dagToEdit: dags.find(({ tasks }) => tasks === 3) as LargeStackDag,
    sharedModule: path.resolve(folder, "dags/common/quality.py"),
  };
}
