import { appendFileSync, cpSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import path from "node:path";
import { PACKAGE_ROOT } from "../support/package-root";
import { extractRelease, RELEASE } from "../test/support/release";
import { writeLargeStack } from "./support/large-stack";
import { median, outputOf, printTable, secondsOf } from "./support/measure";

/** Of the lab. Each rehearsal of the large stack takes the release minutes, and runs once. */
const RUNS = Number(process.env.RUNS ?? 3);

interface Timing {
  readonly seconds: number;
  readonly steps: readonly { readonly title: string; readonly seconds: number }[];
  readonly restoredFrom?: string;
}

interface Round {
  readonly release: Timing;
  readonly full: Timing;
  readonly afterEdit: Timing;
}

async function rehearse(root: string, cwd: string, flags: readonly string[]): Promise<Timing> {
  const args = [path.join(root, "bin/composer-stack.js"), "rehearse", "--json", ...flags];
  let report = "";
  const seconds = await secondsOf(async () => (report = await outputOf(process.execPath, args, { cwd })));
  return { ...(JSON.parse(report) as Timing), seconds };
}

/** Today's full rehearsal, and the one after an edit of the DAG file. */
async function rehearseTwice(
  root: string,
  cwd: string,
  dagFile: string,
  flags: readonly string[] = [],
): Promise<Omit<Round, "release">> {
  const full = await rehearse(root, cwd, ["--fresh", ...flags]);
  appendFileSync(dagFile, "# edited\n");
  const afterEdit = await rehearse(root, cwd, flags);
  if (!afterEdit.restoredFrom) throw new Error("The rehearsal after an edit was not restored");
  return { full, afterEdit };
}

/** So that the lab's own DAG can be edited. */
async function copyCheckout(folder: string): Promise<void> {
  const files = await outputOf("git", ["ls-files", "-z"], { cwd: PACKAGE_ROOT });
  for (const file of files.split("\0").filter(Boolean))
    cpSync(path.join(PACKAGE_ROOT, file), path.join(folder, file));
  symlinkSync(path.join(PACKAGE_ROOT, "node_modules"), path.join(folder, "node_modules"));
}

function rowFor(title: string, rounds: readonly Round[]): string[] {
  const medianOf = (side: keyof Round): number => median(rounds.map((round) => round[side].seconds));
  const then = medianOf("release");
  const today = [medianOf("full"), medianOf("afterEdit")];
  return [
    title,
    `${then.toFixed(1)} s`,
    ...today.flatMap((seconds) => [`${seconds.toFixed(1)} s`, `${(then / seconds).toFixed(1)}x`]),
  ];
}

/** The steps by their first words, which leaves the counts out. */
function printSteps(columns: Readonly<Record<string, Timing>>): void {
  const timings = Object.values(columns);
  const nameOf = (title: string): string => /^(cdktf \w+|\w+)/.exec(title)?.[0] ?? title;
  const names = new Set(timings.flatMap(({ steps }) => steps.map(({ title }) => nameOf(title))));
  const secondsIn = ({ steps }: Timing, name: string): string =>
    steps.find(({ title }) => nameOf(title) === name)?.seconds.toFixed(1) ?? "";
  printTable(
    ["Step, s", ...Object.keys(columns)],
    [
      ...[...names].map((name) => [name, ...timings.map((timing) => secondsIn(timing, name))]),
      ["All, with start-up", ...timings.map(({ seconds }) => seconds.toFixed(1))],
    ],
  );
}

/** Whole rehearsals beside those of the last release, each as a process. */
export async function run(folder: string): Promise<void> {
  const release = path.join(folder, "release");
  const today = path.join(folder, "today");
  const large = path.join(folder, "large");
  extractRelease(release);
  await copyCheckout(today);
  const labDag = path.join(today, "dags/bq_copy_across_locations.py");
  const labRounds: Round[] = [];
  // The median leaves out the first, if that had to install the release's tools.
  for (let count = 0; count < RUNS; count++)
    labRounds.push({
      release: await rehearse(release, release, []),
      ...(await rehearseTwice(today, today, labDag)),
    });

  const config = path.join(today, "composer-stack.yaml");
  writeFileSync(config, readFileSync(config, "utf8").replace("composer-3-airflow-2", "composer-3-airflow-3"));
  const three = await rehearseTwice(today, today, labDag);

  const { id, file } = writeLargeStack(large).dagToEdit;
  const round = async (flags: readonly string[]): Promise<Round> => ({
    release: await rehearse(release, large, flags),
    ...(await rehearseTwice(today, large, file, flags)),
  });
  const [one, all] = [await round(["--dag", id]), await round([])];

  printTable(
    ["Rehearsal", RELEASE, "Full", "Ratio", "After a DAG edit", "Ratio"],
    [
      rowFor("The lab", labRounds),
      rowFor("200 DAG files and 100 variables, with `--dag`", [one]),
      rowFor("The same, running all 200", [all]),
    ],
  );
  const last = labRounds.at(-1) as Round;
  printSteps({
    [`Lab, ${RELEASE}`]: last.release,
    Lab: last.full,
    "Lab, restored": last.afterEdit,
    "On Airflow 3": three.full,
    "On Airflow 3, restored": three.afterEdit,
    [`200 DAGs, ${RELEASE}`]: all.release,
    "200 DAGs": all.full,
    "200 DAGs, restored": all.afterEdit,
  });
}
