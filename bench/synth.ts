import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import path from "node:path";
import { runProcess } from "../support/processes";
import { PACKAGE_ROOT } from "../support/package-root";
import { median, printTable, secondsOf } from "./support/measure";
import { templateApp } from "./support/template-app";

interface Cost {
  readonly seconds: number;
  readonly megabytes: number;
}

const RUNS = 3;
const REPORT_MEMORY = 'process.on("exit", () => console.log(process.resourceUsage().maxRSS));';

/** The median of several runs of Node, each into a new folder, after one that warms the caches. */
async function measure(folder: string, args: string[], env: Record<string, string> = {}): Promise<Cost> {
  const runs: Cost[] = [];
  for (let run = 0; run <= RUNS; run++) {
    let megabytes = 0;
    const seconds = await secondsOf(async () => {
      const { exitCode, stdout, output } = await runProcess("node", ["-r", "./memory.js", ...args], {
        cwd: folder,
        env: { ...process.env, GOOGLE_CLOUD_PROJECT: "some-project", CDKTF_OUTDIR: `out-${run}`, ...env },
      });
      if (exitCode !== 0) throw new Error(output);
      megabytes = Math.max(...stdout.trim().split("\n").map(Number)) / 1024;
    });
    if (run > 0) runs.push({ seconds, megabytes });
  }
  return {
    seconds: median(runs.map((run) => run.seconds)),
    megabytes: median(runs.map((run) => run.megabytes)),
  };
}

function ours(folder: string, config: string): Promise<Cost> {
  return measure(folder, [path.join(PACKAGE_ROOT, "bin", "synth.js")], { COMPOSER_STACK_CONFIG: config });
}

function withDagFiles(folder: string, count: number): Promise<Cost> {
  const dags = path.join(folder, `dags-${count}`);
  for (let index = 0; index < count; index++) {
    mkdirSync(path.join(dags, `team_${index % 40}`), { recursive: true });
    writeFileSync(
      path.join(dags, `team_${index % 40}`, `dag_${index}.py`),
      `# synthetic DAG ${index}\n`.repeat(150),
    );
  }
  const config = path.join(folder, "files.yaml");
  writeFileSync(config, JSON.stringify({ stacks: { [`files-${count}`]: { disposable: true, dags } } }));
  return ours(folder, config);
}

function template(folder: string): Promise<Cost> {
  const synthesized = readFileSync(path.join(folder, "out-0", "stacks", "lab", "cdk.tf.json"), "utf8");
  const { resource } = JSON.parse(synthesized) as { resource: Parameters<typeof templateApp>[0] };
  writeFileSync(path.join(folder, "main.ts"), templateApp(resource));
  const compilerOptions = {
    strict: true,
    target: "ES2018",
    module: "CommonJS",
    skipLibCheck: true,
    types: [],
  };
  writeFileSync(path.join(folder, "tsconfig.json"), JSON.stringify({ compilerOptions }));
  symlinkSync(path.join(PACKAGE_ROOT, "node_modules"), path.join(folder, "node_modules"));
  return measure(folder, [require.resolve("ts-node/dist/bin.js"), "main.ts"]);
}

export async function run(folder: string): Promise<void> {
  writeFileSync(path.join(folder, "memory.js"), REPORT_MEMORY);
  const lab = await ours(folder, path.join(PACKAGE_ROOT, "composer-stack.yaml"));
  const baseline = await template(folder);
  const cells = ({ seconds, megabytes }: Cost): string[] => [
    `${seconds.toFixed(2)} s`,
    `${megabytes.toFixed(0)} MB`,
  ];
  const ratios = [baseline.seconds / lab.seconds, baseline.megabytes / lab.megabytes];
  printTable(
    ["Synth of the lab", "Time", "Peak memory"],
    [
      ["composer-stack", ...cells(lab)],
      ["CDKTF's template", ...cells(baseline)],
      ["Ratio", ...ratios.map((ratio) => `${ratio.toFixed(1)}x`)],
    ],
  );
  const one = await withDagFiles(folder, 1);
  const rows = [];
  for (const count of [1000, 10_000]) {
    const cost = await withDagFiles(folder, count);
    rows.push([
      count,
      ...cells(cost),
      `${((1000 * (cost.seconds - one.seconds)) / (count - 1)).toFixed(2)} ms`,
    ]);
  }
  printTable(["DAG files", "Time", "Peak memory", "Each further file"], rows);
}
