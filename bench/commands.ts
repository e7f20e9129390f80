import { appendFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parse, stringify } from "yaml";
import type { LoggedRequest } from "../rehearsal/cloud";
import { lastLines, runProcess, startProcess, stopProcess } from "../support/processes";
import { ensureTerraform } from "../rehearsal/tools";
import type { KeptRehearsal } from "../scripts/rehearse/kept";
import { PACKAGE_ROOT } from "../support/package-root";
import { median, printTable, secondsOf } from "./support/measure";

const CLI = path.join(PACKAGE_ROOT, "bin/composer-stack.js");
const COPY = "composer_sample_bq_copy_across_locations";
const [DAG_FILES, TABLES, RUNS] = [1000, 500, 3];
/** The one file that is edited: the lab's own files belong to the package. */
const EDITED = "dags/edited.txt";

function write(folder: string, name: string, content: string): void {
  mkdirSync(path.dirname(path.join(folder, name)), { recursive: true });
  writeFileSync(path.join(folder, name), content);
}

/** The shipped lab with its state in a bucket, and with synthetic DAG files and tables in place of its own if it is `large`. */
function makeProject(folder: string, large: boolean): void {
  const config = parse(readFileSync(path.join(PACKAGE_ROOT, "composer-stack.yaml"), "utf8"));
  const { tableCopy } = config.stacks.lab.pipelines;
  tableCopy.tables = large ? "tables.csv" : path.join(PACKAGE_ROOT, tableCopy.tables);
  Object.assign(config.stacks.lab, { dags: "dags", state: { bucket: "bench-state" } });
  write(folder, "composer-stack.yaml", stringify(config));
  write(folder, EDITED, "");

  const tables: Record<string, object> = {};
  if (large) {
    for (let index = 0; index < DAG_FILES; index++) {
      const dag = `from airflow import DAG\n\ndag = DAG("dag_${index}", schedule=None)\n`;
      write(folder, `dags/team_${index % 40}/dag_${index}.py`, dag + "# synthetic\n".repeat(200));
    }
    const pairs = Array.from({ length: TABLES }, (_, index) => [
      `shop-data.sales.t${index}`,
      `sales_eu.t${index}`,
    ]);
    write(folder, "tables.csv", pairs.join("\n"));
    // The targets are seeded too, so that verify has them all to compare.
    for (const name of pairs.flat()) tables[name] = { schema: { id: "INT64" }, rows: [{ id: 1 }] };
  }
  const app = `node ${JSON.stringify(path.join(PACKAGE_ROOT, "bin/synth.js"))}`;
  write(
    folder,
    "cdktf.json",
    JSON.stringify({ language: "typescript", app, projectId: "bench", sendCrashReports: "false" }),
  );
  write(folder, "composer-stack.seeds/seeds.yaml", stringify({ tables, skip: [COPY] }));
}

async function timed(
  cwd: string,
  env: NodeJS.ProcessEnv,
  program: string,
  ...args: string[]
): Promise<number> {
  return secondsOf(async () => {
    const { exitCode, output } = await runProcess(program, args, { cwd, env });
    if (exitCode !== 0) throw new Error(`${args.join(" ")} failed in ${cwd}:\n${lastLines(output, 30)}`);
  });
}

async function medianOf(measure: () => Promise<number>): Promise<number> {
  const runs: number[] = [];
  for (let run = 0; run < RUNS; run++) runs.push(await measure());
  return median(runs);
}

async function whileKept(folder: string, work: (kept: KeptRehearsal) => Promise<void>): Promise<void> {
  const record = path.join(folder, ".composer-stack", "kept-rehearsal.json");
  const rehearsal = startProcess(process.execPath, [CLI, "rehearse", "--keep"], {
    cwd: folder,
    stdio: ["ignore", "ignore", "inherit"],
  });
  try {
    while (!existsSync(record)) {
      if (rehearsal.exitCode !== null) throw new Error(`The rehearsal in ${folder} failed`);
      await sleep(200);
    }
    await work(JSON.parse(readFileSync(record, "utf8")) as KeptRehearsal);
  } finally {
    await stopProcess(rehearsal);
  }
}

async function uploadsSoFar({ cloudUrl, env }: KeptRehearsal): Promise<number> {
  const headers = { authorization: `Bearer ${env.GOOGLE_OAUTH_ACCESS_TOKEN}` };
  const { requests } = (await (await fetch(`${cloudUrl}/_control/log`, { headers })).json()) as {
    requests: LoggedRequest[];
  };
  return requests.filter(({ method }) => method === "storage.objects.insert").length;
}

async function measureProject(folder: string, large: boolean): Promise<Map<string, string>> {
  makeProject(folder, large);
  const figures = new Map<string, string>();
  const note = (row: string, seconds: number): void => void figures.set(row, `${seconds.toFixed(2)} s`);
  const offline = (...args: string[]): Promise<number> =>
    timed(folder, process.env, process.execPath, CLI, ...args);
  if (!large) note("init", await offline("init", "new-project", "--from", `file:${PACKAGE_ROOT}`));
  note("check", await medianOf(() => offline("check")));
  note("check --dags", await offline("check", "--dags"));
  note("describe", await medianOf(() => offline("describe")));

  // A scheduler that works through 1,000 files would take the cores from what is being timed.
  write(folder, "dags/.airflowignore", "team_\n");
  await whileKept(folder, async (kept) => {
    const online = (...args: string[]): Promise<number> =>
      timed(folder, kept.env, process.execPath, CLI, ...args);
    const edit = (): void => appendFileSync(path.join(folder, EDITED), "edit\n");
    note("local -- true", await medianOf(() => offline("local", "--", "true")));
    note("doctor", await medianOf(() => online("doctor")));
    const twoTables = large ? ["--conf", '{"tables": ["sales_eu.t0", "sales_eu.t1"]}'] : [];
    note("run, copying two tables", await online("run", "lab", COPY, ...twoTables));
    note("verify", await medianOf(() => online("verify")));

    const uploadsBefore = await uploadsSoFar(kept);
    const sync = await medianOf(() => (edit(), online("sync")));
    note("sync, one edit", sync);
    figures.set("uploads for each sync", String(((await uploadsSoFar(kept)) - uploadsBefore) / RUNS));
    edit();
    const deploy = await timed(folder, { ...kept.env, CI: "1" }, "cdktf", "deploy", "lab", "--auto-approve");
    note("cdktf deploy, one edit", deploy);
    figures.set("sync is faster by", `${(deploy / sync).toFixed(0)}x`);

    edit();
    note("ci stacks", await medianOf(() => online("ci", "stacks")));
    note("ci plan, one edit", await online("ci", "plan", "lab", "--out", "saved"));
    note("ci apply", await online("ci", "apply", "lab", "--plan", "saved"));
    note("ci drift", await online("ci", "drift", "lab"));
    note("ci destroy", await online("ci", "destroy", "lab"));
  });
  return figures;
}

/** Each command as a process, against a kept rehearsal. bench/rehearsal.ts times the rehearsal itself. */
export async function run(folder: string): Promise<void> {
  const lab = await measureProject(path.join(folder, "lab"), false);
  const large = await measureProject(path.join(folder, "large"), true);
  const header = ["Command", "The lab", `${DAG_FILES} DAG files, ${TABLES} tables`];
  printTable(
    header,
    [...lab].map(([row, figure]) => [row, figure, large.get(row) ?? ""]),
  );
  const isEmulated = /qemu/.test(readFileSync((await ensureTerraform()).binary, "utf8"));
  console.log(
    `Quick commands are the median of ${RUNS} runs, on loopback with no added latency. The kept Airflow does not ` +
      `parse the synthetic DAG files. Terraform ran ${isEmulated ? "emulated" : "natively"}.`,
  );
}
