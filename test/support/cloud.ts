import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import {
  type AirflowHost,
  type LocalCloud,
  type LocalCloudOptions,
  startLocalCloud,
} from "../../rehearsal/cloud";
import {
  ensureBigQueryEngine,
  ensureDiscoveryDocuments,
  ensureTerraform,
  type Terraform,
} from "../../rehearsal/tools";
import { MemoryAirflow } from "./memory-airflow";
import { KeptProviders } from "./kept-providers";

export { MemoryAirflow };

export const TEST_PROJECT = "test-project";

/** Variables with which a command's pauses take no real time. */
export const SKIP_PAUSES = {
  NODE_OPTIONS: `--require ${JSON.stringify(path.join(__dirname, "skip-pauses.js"))}`,
};

export interface Outcome {
  readonly exitCode: number;
  readonly stdout: string;
  /** Standard output, then standard error. */
  readonly output: string;
}

export interface RunOptions {
  readonly cwd?: string;
  readonly env?: Record<string, string | undefined>;
  /** Aborting it kills the process. */
  readonly signal?: AbortSignal;
}

export interface TestCloud extends LocalCloud {
  /** A scratch folder that goes with the cloud. */
  readonly folder: string;
  /** Every in-memory Airflow that Composer has started, oldest first. */
  readonly airflows: MemoryAirflow[];
  /** One JSON request, as the deployer unless `as` names another principal. */
  call(verb: string, path: string, body?: object, as?: string): Promise<{ status: number; body: any }>;
  /** Variables with which a program sees this cloud and Terraform, and nothing of the user's own but PATH. */
  env(extra?: RunOptions["env"]): Promise<NonNullable<RunOptions["env"]>>;
  /** Runs a program with those variables. */
  run(program: string, args: readonly string[], options?: RunOptions): Promise<Outcome>;
  /** Runs Terraform in a folder and returns how it ended. */
  tryTerraform(cwd: string, args: readonly string[], options?: RunOptions): Promise<Outcome>;
  /** The same, but a failure throws with Terraform's output. */
  terraform(cwd: string, args: readonly string[], options?: RunOptions): Promise<Outcome>;
}

/** A local cloud with TEST_PROJECT and in-memory Airflows, unless told otherwise. `stop` removes its files. */
export async function startTestCloud({
  tool,
  ...options
}: Partial<LocalCloudOptions> & { tool?: Terraform } = {}): Promise<TestCloud> {
  const folder = mkdtempSync(path.join(tmpdir(), "composer-stack-test-"));
  const home = path.join(folder, "home");
  mkdirSync(home);
  const airflows: MemoryAirflow[] = [];
  const airflowHost: AirflowHost = {
    async start(spec, cloud) {
      const airflow = new MemoryAirflow(spec);
      await airflow.serve(cloud);
      airflows.push(airflow);
      return airflow;
    },
  };
  const cloud = await startLocalCloud({
    workDir: path.join(folder, "cloud"),
    discoveryDir: await ensureDiscoveryDocuments(),
    projects: [TEST_PROJECT],
    airflowHost,
    bigQueryEngine: ensureBigQueryEngine,
    ...options,
  });

  const call: TestCloud["call"] = async (method, target, body, as) => {
    const headers = { authorization: `Bearer ${cloud.credentials.issueToken(as)}` };
    const response = await fetch(cloud.url + target, { method, headers, body: body && JSON.stringify(body) });
    const text = await response.text();
    return { status: response.status, body: text ? JSON.parse(text) : undefined };
  };

  const envWith: TestCloud["env"] = async (extra) => ({
    PATH: process.env.PATH,
    HOME: home,
    NO_COLOR: "1",
    TF_CLI_ARGS: "-no-color",
    TF_INPUT: "0",
    COMPOSER_STACK_IAM_WAIT_SECONDS: "0",
    ...(tool ?? (await ensureTerraform())).env,
    ...cloud.clientEnv(),
    ...extra,
  });

  const run: TestCloud["run"] = async (program, args, { cwd = folder, env: extra, signal } = {}) => {
    const env = await envWith(extra);
    return new Promise((resolve) => {
      const settings = { cwd, env, signal, killSignal: "SIGKILL", maxBuffer: Infinity } as const;
      const child = execFile(program, args, settings, (error, stdout, stderr) => {
        const exitCode = error ? Number(error.code) || 1 : 0;
        resolve({ exitCode, stdout, output: stdout + stderr || (error?.message ?? "") });
      });
      child.stdin?.end();
    });
  };

  const providers = new KeptProviders();
  const tryTerraform: TestCloud["tryTerraform"] = async (cwd, args, { env = {}, ...more } = {}) => {
    // A kept provider would not see other credentials or endpoints.
    const isUsual = !Object.keys(env).some((name) => name.startsWith("GOOGLE_"));
    const attached = isUsual && args[0] !== "init" ? await providers.attachIn(cwd, await envWith()) : {};
    const { binary } = tool ?? (await ensureTerraform());
    return run(binary, args, { cwd, ...more, env: { ...attached, ...env } });
  };

  const terraform: TestCloud["terraform"] = async (cwd, args, more) => {
    const outcome = await tryTerraform(cwd, args, more);
    if (outcome.exitCode === 0) return outcome;
    throw new Error(`terraform ${args.join(" ")} exited with ${outcome.exitCode}:\n${outcome.output}`);
  };

  const stop = async () => {
    await providers.stop();
    await cloud.stop();
    rmSync(folder, { recursive: true, force: true });
  };
  return { ...cloud, folder, airflows, call, env: envWith, run, tryTerraform, terraform, stop };
}
