import path from "node:path";
import { runProcess } from "../../../support/processes";
import type { AirflowMajor } from "../../../rehearsal/tools";
import type { TestCloud } from "../../support/cloud";
import { deployToTestCloud, pythonInEnvironment, type Seed, TEST_FOLDER } from "./deploy";

/** The library looks up an account's allowed locations in the background, and goes on when it is refused. */
const ASKED_BY_GOOGLE_AUTH = "iamcredentials.googleapis.com:443";

/** Airflow 2 runs every test, since its tasks cost half as much. */
const SELECTIONS: Record<AirflowMajor, string> = { 2: "", 3: "-m both_airflows" };

export interface DagSuite {
  /** A config with one stack. Paths here are relative to test/dags. */
  readonly config: string;
  /** Folders or files for pytest. */
  readonly tests: readonly string[];
  readonly seed?: Seed;
}

/**
 * Deploys a stack once, and runs pytest on the files that were uploaded, in each Airflow in turn.
 * To run a part: PYTEST_ADDOPTS="-k shrunken" npx jest test/dags/table-copy -t "Airflow 2"
 * To run every test on Airflow 3: PYTEST_ADDOPTS="-m ''" npx jest test/dags -t "Airflow 3"
 */
export function testDags({ config, tests, seed }: DagSuite, majors: readonly AirflowMajor[] = [2, 3]): void {
  let cloud: TestCloud;
  beforeAll(async () => {
    cloud = await deployToTestCloud(path.resolve(TEST_FOLDER, config), seed);
  });
  afterAll(() => cloud?.stop());

  test.each(majors)("passes its pytest suite on Airflow %i", async (major) => {
    const { python, env } = await pythonInEnvironment(cloud, major);
    const refusedEarlier = cloud.traffic.refusedHosts.length;
    const { exitCode, output } = await runProcess(python, ["-m", "pytest", ...tests], {
      cwd: TEST_FOLDER,
      env: {
        ...env,
        PYTEST_ADDOPTS: `${SELECTIONS[major]} ${process.env.PYTEST_ADDOPTS ?? ""}`,
        PYTEST_DISABLE_PLUGIN_AUTOLOAD: "1",
      },
    });
    if (exitCode !== 0) throw new Error(output);
    // Straight to the terminal: Jest would wrap a console.log in a stack trace.
    process.stdout.write(`${tests.join(" ")} on Airflow ${major}:\n${output}`);
    const refused = cloud.traffic.refusedHosts.slice(refusedEarlier);
    expect(refused.filter((host) => host !== ASKED_BY_GOOGLE_AUTH)).toEqual([]);
  });
}
