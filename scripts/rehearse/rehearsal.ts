import { OAuth2Client } from "google-auth-library";
import {
  type DownloadProxy,
  ensureDatabaseTemplate,
  importProblems,
  signInUrl,
  startDownloadProxy,
} from "../../rehearsal/airflow";
import type { LocalCloud } from "../../rehearsal/cloud";
import {
  ensureAirflow,
  ensureBigQueryEngine,
  ensureDiscoveryDocuments,
  ensureTerraform,
} from "../../rehearsal/tools";
import { refuse } from "../../support/user-error";
import { AirflowClient } from "../airflow/client";
import { GoogleClient } from "../google/client";
import { type Environment, environmentPath } from "../google/composer";
import { planRuns, runDags } from "./dag-runs";
import type { KeptRehearsal } from "./kept";
import { describeDenials } from "./missing-grants";
import { excuseMissingModules, missingPackageHints, ownIndexNotes, publicPackagesOf } from "./own-index";
import { counted } from "../../support/counted";
import { contentFile } from "./seeds/content";
import type { PlannedRun, Seeds } from "./seeds/load";
import { launchSpecOf } from "./stack-airflow";
import { Stages, type StagesSetup } from "./stages";
import { airflowRow, countsRow, runRows, type SummaryRow } from "./summary";
import { copiedTables } from "../stack/pipeline-checks";
import { checksByDag, withCopySources } from "./pipeline-checks";
import { environmentOf, type Stack } from "../stack/stack";
import { createPrerequisites, createStateBucket, workerEmail } from "./prerequisites";
import { plantSeeds } from "./seeds/plant";

export interface RehearsalSetup extends StagesSetup {
  readonly seeds: Seeds;
}

/** Terraform's provider and Python's google-auth ask these hosts about the caller, and do without an answer. */
const HARMLESS_HOST = /^(openidconnect|iamcredentials)\.googleapis\.com/;

function refusalHint(host: string): string {
  return /\.googleapis\.com\b/.test(host) && !host.startsWith("storage.")
    ? `A call to ${host} was refused, as the local cloud does not support that service. List the DAG under \`skip\` in the seeds.`
    : `A call to ${host} was refused. Only a URL under \`downloads\` in the seeds is served.`;
}

/** The life of a stack that has an environment, in a local cloud. */
export class Rehearsal extends Stages<RehearsalSetup> {
  private readonly seeds: Seeds;
  private downloads?: DownloadProxy;
  private airflowVersion!: string;
  private google!: GoogleClient;
  protected environment!: Environment;

  constructor(setup: RehearsalSetup) {
    super(setup);
    this.seeds = { ...setup.seeds, tables: withCopySources(setup.seeds, copiedTables(setup.stack)) };
  }

  async start(): Promise<void> {
    const { stack, progress } = this.setup;
    const spec = launchSpecOf(stack);
    const setUpTools = async () => {
      const terraform = await ensureTerraform();
      const [discoveryDir, airflow, engine] = await Promise.all([
        ensureDiscoveryDocuments(),
        ensureAirflow(spec.airflowMajor, spec.pypiPackages),
        ensureBigQueryEngine(),
        ensureDatabaseTemplate(spec.airflowMajor),
      ]);
      return { terraform, discoveryDir, airflow, engine };
    };
    const tools = await progress.step("Find the tools", setUpTools, { quiet: true });
    this.airflowVersion = tools.airflow.version;
    this.onToolsFound([tools.terraform.binary, tools.discoveryDir, tools.airflow.python, tools.engine.python]);

    await this.startCloud(tools, async (cloud) => {
      await this.serveDownloads(cloud);
      // By now it has the values that stand in for what is left out.
      const { stack } = this.setup;
      this.host.publicPackages = publicPackagesOf(stack);
      this.host.prepare({ ...launchSpecOf(stack), serviceAccount: workerEmail(stack, cloud) }, cloud);
      const auth = new OAuth2Client();
      auth.setCredentials({ access_token: cloud.credentials.issueToken() });
      this.google = new GoogleClient(auth);
    });
  }

  /** Called with their paths, before anything is started. */
  protected onToolsFound(_tools: readonly string[]): void {}

  protected createPrerequisites(cloud: LocalCloud, stack: Stack): void {
    createStateBucket(cloud, this.setup.all);
    createPrerequisites(cloud, stack, this.seeds);
  }

  protected async describeDeployed(types: readonly string[]): Promise<SummaryRow[]> {
    const { stack } = this.setup;
    this.environment = await this.google.call(
      `${this.up.cloud.url}/composer/v1/${environmentPath(environmentOf(stack))}`,
    );
    return [countsRow(stack, types), airflowRow(stack, this.airflowVersion)];
  }

  /** Seeds the cloud, imports every DAG file, runs the DAGs (all, or `only` some) and checks what they made. */
  async exercise(only: readonly string[], timeoutSeconds: number): Promise<void> {
    const { stack, progress } = this.setup;
    const { cloud } = this.up;
    const { project } = stack;
    const { seeds, google } = this;
    const seeded = `${counted(seeds.tables.length, "table")} and ${counted(seeds.objects.length, "object")}`;
    await progress.step(`Seed ${seeded}`, () => plantSeeds(cloud, google, project, seeds));

    const local = this.host.airflowAt(this.environment.config.airflowUri);
    const deployedAt = new Date();
    local.reparse();
    const { sequences, checks } = await progress.step("Import the DAG files", async () => {
      const { report, notes } = excuseMissingModules(stack, await local.inspectDags());
      refuse(importProblems(report));
      const dagIds = report.dags.map((dag) => dag.id);
      // The files that could not be imported may define the seeds' other DAGs.
      const isMissing = ({ dagId }: PlannedRun): boolean => notes.length > 0 && !dagIds.includes(dagId);
      const skipped = seeds.sequences.filter((runs) => runs.some(isMissing));
      const possible = { ...seeds, sequences: seeds.sequences.filter((runs) => !skipped.includes(runs)) };
      const seeded = skipped.map((runs) => ({
        subject: `the seeds' runs of ${[...new Set(runs.map((run) => run.dagId))].join(", ")}`,
        reason: "a DAG among them could not be imported",
      }));
      this.gaps.notRehearsed.push(...ownIndexNotes(stack), ...notes, ...seeded);
      return { sequences: planRuns(dagIds, possible, only), checks: checksByDag(stack, report) };
    });

    const dagCount = new Set(sequences.flat().map((run) => run.dagId)).size;
    if (dagCount === 0) return;
    const context = {
      cloud,
      project,
      checks,
      deployedAt,
      timeoutSeconds,
      airflow: new AirflowClient(google, this.environment),
      taskLogFolder: local.taskLogFolder,
      onProgress: (line: string) => progress.say(`    ${line}`),
      onFinished: (line: string) => dagCount > 1 && progress.say(`    ${line}`),
    };
    const title = `Run ${counted(dagCount, "DAG")} and check the results`;
    this.summary.push(...runRows(await progress.step(title, () => runDags(context, sequences)), project));
    // In the cloud these calls would go through, so a task that ignores their failure has not been rehearsed.
    if (cloud.access.denials.some(({ isUndeclared }) => isUndeclared))
      refuse(["A task used a bucket in a way that the config does not declare."]);
  }

  override get access(): Omit<KeptRehearsal, "pid"> | undefined {
    const access = super.access;
    if (!access) return undefined;
    const { airflowUri } = this.environment.config;
    return {
      ...access,
      airflowUrl: airflowUri,
      signInUrl: signInUrl(airflowUri, this.up.cloud.credentials.issueToken()),
    };
  }

  override hints(): string[] {
    if (!this.cloud) return [];
    const { access, traffic } = this.cloud;
    const worker = `serviceAccount:${workerEmail(this.setup.stack, this.cloud)}`;
    const denials = access.denials.filter(({ principal }) => principal === worker);
    const hosts = traffic.refusedHosts.filter((host) => !HARMLESS_HOST.test(host));
    return [
      ...describeDenials(this.setup.stack, denials),
      ...missingPackageHints(this.setup.stack),
      ...super.hints(),
      ...new Set(hosts.map(refusalHint)),
    ];
  }

  override async stop(): Promise<void> {
    await Promise.all([super.stop(), this.downloads?.close()]);
  }

  private async serveDownloads(cloud: LocalCloud): Promise<void> {
    const { workFolder } = this.setup;
    if (this.seeds.downloads.length === 0) return;
    const files = new Map<string, string>();
    for (const entry of this.seeds.downloads) files.set(entry.url, await contentFile(entry, workFolder));
    this.downloads = await startDownloadProxy(files, workFolder, cloud.traffic.refusedHosts);
    this.host.env = this.downloads.env;
  }
}
