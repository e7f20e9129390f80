import path from "node:path";
import { mock } from "node:test";
import { isDeepStrictEqual } from "node:util";
import { WriteQuota } from "../rehearsal/cloud/composer/quota";
import { PACKAGE_ROOT } from "../support/package-root";
import { lastLines } from "../support/processes";
import { startTestCloud, type TestCloud } from "../test/support/cloud";
import { extractRelease, RELEASE } from "../test/support/release";
import { environmentForSettings, syntheticSettings } from "../test/support/settings-step";
import { printTable } from "./support/measure";

const VARIABLES = 400;
const STEPS = {
  Set: syntheticSettings(VARIABLES, 1),
  Change: syntheticSettings(VARIABLES, 2),
  Remove: syntheticSettings(0, 2),
};

interface Counts {
  readonly commands: number;
  readonly restCalls: number;
}

async function countSteps(
  cloud: TestCloud,
  root: string,
  major: number,
  shutOut: boolean,
): Promise<Counts[]> {
  const { airflow, apply } = await environmentForSettings(cloud, major);
  const counts = [];
  for (const [step, settings] of Object.entries(STEPS)) {
    const result = await apply(settings, { root, shutOut });
    if (
      result.exitCode !== 0 ||
      !isDeepStrictEqual(Object.fromEntries(airflow.variables), settings.variables)
    )
      throw new Error(`${step} failed in ${root}:\n${lastLines(result.output, 10)}`);
    counts.push(result);
  }
  return counts;
}

/** Counts the calls of `executeAirflowCommand` that the deploy's step makes, against an in-memory Airflow. */
export async function run(): Promise<void> {
  // The commands skip their pauses, and the release alone needs more than two days' quota.
  const quota = mock.method(WriteQuota.prototype, "spend", () => undefined);
  const cloud = await startTestCloud();
  try {
    const release = path.join(cloud.folder, "release");
    extractRelease(release);
    // It calls no REST API, and runs the same commands on both Airflows.
    const then = await countSteps(cloud, release, 2, false);
    const rows = [];
    for (const [name, major, shutOut] of [
      ["Airflow 2", 2, false],
      ["Airflow 3", 3, false],
      ["REST API shut out", 2, true],
    ] as const) {
      const today = await countSteps(cloud, PACKAGE_ROOT, major, shutOut);
      for (const [index, { commands, restCalls }] of today.entries()) {
        const before = then[index]?.commands ?? NaN;
        const fewer = commands === 0 ? "all" : `${(before / commands).toFixed(0)}x`;
        rows.push([`${Object.keys(STEPS)[index]}, ${name}`, before, commands, fewer, restCalls]);
      }
    }
    const work = `${VARIABLES} variables and ${Object.keys(STEPS.Set.pools).length} pools`;
    printTable([work, `Commands, ${RELEASE}`, "Commands, today", "Fewer by", "REST calls, today"], rows);
    console.log(
      "The in-memory Airflow lists all variables in one reply. A real one takes a call for each 100.",
    );
  } finally {
    quota.mock.restore();
    await cloud.stop();
  }
}
