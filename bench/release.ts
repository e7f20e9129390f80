import { mkdirSync, writeFileSync } from "node:fs";
import path from "node:path";
import { PACKAGE_ROOT } from "../support/package-root";
import { runProcess } from "../support/processes";
import { extractRelease, RELEASE } from "../test/support/release";
import { median, printTable, secondsOf } from "./support/measure";

const RUNS = Number(process.env.RUNS ?? 11);
const COMMANDS = { synth: ["bin/synth.js"], check: ["bin/composer-stack.js", "check"] };

function largeConfig(folder: string): string {
  for (let index = 0; index < 2000; index++) {
    const team = path.join(folder, "dags", `team_${index % 40}`);
    mkdirSync(team, { recursive: true });
    writeFileSync(path.join(team, `dag_${index}.py`), `# synthetic DAG ${index}\n`.repeat(150));
  }
  const many = (count: number, entry: (index: number) => unknown): object =>
    Object.fromEntries(Array.from({ length: count }, (_, index) => [`item_${index}`, entry(index)]));
  const large = {
    project: "acme-large",
    dags: "dags",
    variables: Object.fromEntries(
      Object.entries(many(200, String)).map(([key, value]) => [`v_${key}`, value]),
    ),
    datasets: many(30, () => ({ access: "write" })),
  };
  const config = path.join(folder, "large.yaml");
  writeFileSync(config, JSON.stringify({ stacks: { large } }));
  return config;
}

/** As a user runs it: in a project whose cdktf.json names that version's app. */
async function timeOnce(
  folder: string,
  root: string,
  [script = "", ...args]: string[],
  config: string,
): Promise<number> {
  const cwd = path.join(folder, root === PACKAGE_ROOT ? "today" : "then");
  mkdirSync(cwd, { recursive: true });
  writeFileSync(
    path.join(cwd, "cdktf.json"),
    JSON.stringify({ app: `node ${path.join(root, "bin/synth.js")}` }),
  );
  const env = {
    ...process.env,
    GOOGLE_CLOUD_PROJECT: "some-project",
    COMPOSER_STACK_CONFIG: path.resolve(root, config),
  };
  return secondsOf(async () => {
    const { exitCode, output } = await runProcess("node", [path.join(root, script), ...args], { cwd, env });
    if (exitCode !== 0) throw new Error(output);
  });
}

export async function run(folder: string): Promise<void> {
  const release = path.join(folder, "release");
  extractRelease(release);
  const configs = {
    "the lab": "composer-stack.yaml",
    "examples/production": "examples/production/composer-stack.yaml",
    "2,000 files, 200 variables, 30 datasets": largeConfig(folder),
  };
  const rows = [];
  for (const [command, args] of Object.entries(COMMANDS)) {
    for (const [name, config] of Object.entries(configs)) {
      const times: [number[], number[]] = [[], []];
      // They take turns, and the first round only warms the caches.
      for (let round = 0; round <= RUNS; round++) {
        for (const [side, root] of [release, PACKAGE_ROOT].entries())
          times[side]?.push(await timeOnce(folder, root, args, config));
      }
      const [then = 0, today = 0] = times.map((side) => median(side.slice(1)));
      rows.push([
        `${command}, ${name}`,
        `${then.toFixed(2)} s`,
        `${today.toFixed(2)} s`,
        (today / then).toFixed(2),
      ]);
    }
  }
  printTable(["Work", RELEASE, "Today", "Ratio"], rows);
}
