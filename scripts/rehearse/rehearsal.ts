import { OAuth2Client } from "google-auth-library";
import {
  type DagReport,
  type DownloadProxy,
  ensureDatabaseTemplate,
  importProblems,
  type LocalAirflow,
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
import { briefObserver, dagIdsIn, planRuns, type RunObserver, runDags, type RunResult } from "./dag-runs";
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
import { checksByDag, type DeclaredChecks, withCopySources } from "./pipeline-checks";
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
  private filled?: { readonly given: Seeds; readonly seeds: Seeds };
  private downloads?: DownloadProxy;
  private airflowVersion!: string;
  private google!: GoogleClient;
  protected environment!: Environment;

  protected get seeds(): Seeds {
    const { seeds, stack } = this.setup;
    if (this.filled?.given !== seeds)
      this.filled = {
        given: seeds,
        seeds: { ...seeds, tables: withCopySources(seeds, copiedTables(stack)) },
      };
    return this.filled.seeds;
  }

  protected get airflow(): AirflowClient {
    return new AirflowClient(this.google, this.environment);
  }

  protected get local(): LocalAirflow {
    return this.host.airflowAt(this.environment.config.airflowUri);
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
    this.onToolsFound?.([
      tools.terraform.binary,
      tools.discoveryDir,
      tools.airflow.python,
      tools.engine.python,
    ]);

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
  protected onToolsFound?(tools: readonly string[]): void;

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
    await this.seed();
    const { checks, sequences } = await progress.step("Import the DAG files", async () => {
      await this.local.loadPlugins();
      const [inspected] = await Promise.all([this.local.inspectDags(), this.local.parse()]);
      const { report, notes } = excuseMissingModules(stack, inspected);
      refuse(importProblems(report));
      const { sequences, impossible } = this.plan(report, only, notes.length > 0);
      const seeded = impossible.map((runs) => ({
        subject: `the seeds' runs of ${dagIdsIn([runs]).join(", ")}`,
        reason: "a DAG among them could not be imported",
      }));
      this.gaps.notRehearsed.push(...ownIndexNotes(stack), ...notes, ...seeded);
      return { checks: checksByDag(stack, report), sequences };
    });

    const dagCount = dagIdsIn(sequences).length;
    if (dagCount === 0) return;
    const observer = briefObserver((line) => progress.say(`    ${line}`), dagCount);
    const results = await progress.step(`Run ${counted(dagCount, "DAG")} and check the results`, () =>
      this.run(checks, sequences, timeoutSeconds, observer),
    );
    this.summary.push(...runRows(results, stack.project));
  }

  protected async seed(): Promise<void> {
    const { stack, progress } = this.setup;
    const { seeds } = this;
    const seeded = `${counted(seeds.tables.length, "table")} and ${counted(seeds.objects.length, "object")}`;
    await progress.step(`Seed ${seeded}`, () =>
      plantSeeds(this.up.cloud, this.google, stack.project, seeds, (line) => progress.say(`    ${line}`)),
    );
  }

  /** @param isPartial whether some files could not be imported, which may define the seeds' other DAGs */
  protected plan(
    report: DagReport,
    only: readonly string[],
    isPartial: boolean,
  ): { sequences: PlannedRun[][]; impossible: PlannedRun[][] } {
    const { seeds } = this;
    const dagIds = report.dags.map((dag) => dag.id);
    const impossible = seeds.sequences.filter(
      (runs) => isPartial && runs.some(({ dagId }) => !dagIds.includes(dagId)),
    );
    const possible = { ...seeds, sequences: seeds.sequences.filter((runs) => !impossible.includes(runs)) };
    return { sequences: planRuns(dagIds, possible, only), impossible };
  }

  protected async run(
    checks: ReadonlyMap<string, DeclaredChecks>,
    sequences: readonly PlannedRun[][],
    timeoutSeconds: number,
    observer: RunObserver,
  ): Promise<RunResult[]> {
    const { stack } = this.setup;
    const { cloud } = this.up;
    const { airflow, local } = this;
    const context = { cloud, airflow, project: stack.project, taskLogFolder: local.taskLogFolder };
    const results = await runDags({ ...context, checks, timeoutSeconds, observer }, sequences);
    // In the cloud these calls would go through, so a task that ignores their failure has not been rehearsed.
    if (cloud.access.denials.some(({ isUndeclared }) => isUndeclared))
      refuse(["A task used a bucket in a way that the config does not declare."]);
    return results;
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

  override async beforeKeeping(): Promise<void> {
    // If the seeds failed, nothing has asked it to yet.
    await this.local.parse();
    this.local.parseRoutinely();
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
