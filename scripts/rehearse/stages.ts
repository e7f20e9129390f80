import { mkdtempSync, writeFileSync } from "node:fs";
import path from "node:path";
import { LocalAirflowHost } from "../../rehearsal/airflow";
import { type LocalCloud, type LocalCloudOptions, startLocalCloud } from "../../rehearsal/cloud";
import { ensureBigQueryEngine, type Terraform } from "../../rehearsal/tools";
import { refuse } from "../../support/user-error";
import { Deployment, isolatedEnvironment, outputFolder } from "./deployment";
import type { KeptRehearsal } from "./kept";
import { recordedInOwnState } from "./own-state";
import type { Progress } from "./progress";
import type { SummaryRow } from "./summary";
import { type Gaps, gapsOf } from "./unknown/gaps";
import { PLACEHOLDER_ACCOUNT } from "./unknown/placeholders";
import type { Decisions, StackCopy } from "./unknown/stack-copy";
import {
  detachFromOtherStacks,
  forgetDecisions,
  openCopy,
  saveDecisions,
  withStandInValues,
  writeCopy,
} from "./unknown/stack-files";
import { needsTrial, runTrial } from "./unknown/trial";
import type { Stack } from "../stack/stack";

export interface StagesSetup {
  readonly stack: Stack;
  /** Every stack of the app. */
  readonly all: readonly Stack[];
  /** If the app reads one. */
  readonly configFile?: string;
  /** For a stack that names none. */
  readonly defaultProject: string;
  /** The app is already synthesized into it. */
  readonly workFolder: string;
  readonly logFolder: string;
  readonly progress: Progress;
}

export interface Tools {
  readonly terraform: Terraform;
  readonly discoveryDir: string;
}

/** The stages that every stack goes through in a local cloud, the bootstrap stack too. */
export abstract class Stages<Setup extends StagesSetup = StagesSetup> {
  /** What has been made and checked so far. */
  readonly summary: SummaryRow[] = [];
  gaps: Gaps = { notRehearsed: [], onlyStored: [], placeholders: [] };
  /** Undefined until `start` has got that far. */
  cloud?: LocalCloud;
  protected readonly host: LocalAirflowHost;
  protected up!: { readonly cloud: LocalCloud; readonly deployment: Deployment };
  /** What is left out of the stack. If it is set before `start`, there is no trial. */
  protected decisions?: Decisions;
  private tools!: Tools;
  private copy!: StackCopy;
  private isDeployed = false;

  constructor(public setup: Setup) {
    this.host = new LocalAirflowHost(setup);
  }

  abstract start(): Promise<void>;

  /** Tries what was deployed: all its DAGs, or `only` some. */
  abstract exercise(only: readonly string[], timeoutSeconds: number): Promise<void>;

  /** The summary's rows for a deploy that made resources of these types. */
  protected abstract describeDeployed(types: readonly string[]): Promise<SummaryRow[]>;

  /** Makes what the stack takes to exist. */
  protected abstract createPrerequisites(cloud: LocalCloud, stack: Stack): void;

  /** @param prepare gets Airflow ready */
  protected async startCloud(tools: Tools, prepare?: (cloud: LocalCloud) => Promise<void>): Promise<void> {
    const { configFile, defaultProject, workFolder, logFolder, progress } = this.setup;
    const { terraform } = (this.tools = tools);
    const copy = await this.leaveOutWhatCannotBeRehearsed(tools);
    await progress.step("Start the local cloud", async () => {
      const workDir = path.join(workFolder, "cloud");
      const cloud = (this.cloud = await this.cloudFor(copy, tools, { workDir, airflowHost: this.host }));
      await prepare?.(cloud);
      cloud.markExisting();
      const deployment = await Deployment.create({
        stackName: this.setup.stack.name,
        configFile,
        project: defaultProject,
        workFolder,
        logFile: path.join(logFolder, "terraform.log"),
        terraform,
        cloudEnv: cloud.clientEnv(),
      });
      this.up = { cloud, deployment };
    });
  }

  private async cloudFor(
    copy: StackCopy,
    { discoveryDir }: Tools,
    options: Pick<LocalCloudOptions, "workDir" | "airflowHost">,
  ): Promise<LocalCloud> {
    const projects = [withStandInValues(this.setup.stack, copy).project];
    const cloud = await startLocalCloud({
      ...options,
      discoveryDir,
      projects,
      bigQueryEngine: ensureBigQueryEngine,
    });
    this.prepareCloud(cloud, copy);
    return cloud;
  }

  private prepareCloud(cloud: LocalCloud, copy: StackCopy): void {
    this.createPrerequisites(cloud, withStandInValues(this.setup.stack, copy));
    cloud.accounts.addAgent(PLACEHOLDER_ACCOUNT);
    for (const [project = "", api = ""] of [...copy.assumedApis].map((name) => name.split("/")))
      cloud.projects.add(project).enabledApis.add(api);
  }

  private async leaveOutWhatCannotBeRehearsed(tools: Tools): Promise<StackCopy> {
    const { stack, defaultProject: project, workFolder, logFolder, progress } = this.setup;
    const { terraform } = tools;
    if (this.decisions) saveDecisions(this.decisions, stack, workFolder);
    const copy = (this.copy = openCopy(stack.folder, workFolder));
    const startCloud = async () => {
      const cloud = await this.cloudFor(copy, tools, {
        workDir: mkdtempSync(path.join(workFolder, "trial-")),
      });
      return {
        cloud,
        env: isolatedEnvironment({ workFolder, terraform, project, cloudEnv: cloud.clientEnv() }),
      };
    };
    if (!this.decisions && needsTrial(copy)) {
      await progress.step("Find out what can be rehearsed", () =>
        runTrial(copy, {
          stackFolder: stack.folder,
          binary: terraform.binary,
          logFile: path.join(logFolder, "trial.log"),
          destroys: !stack.isProtected,
          startCloud,
        }),
      );
    }
    writeCopy(copy, stack.folder);
    this.decisions = copy.decisions;
    saveDecisions(this.decisions, stack, workFolder);
    detachFromOtherStacks(outputFolder(workFolder));
    this.setup = { ...this.setup, stack: withStandInValues(stack, copy) };
    this.gaps = gapsOf(copy);
    return copy;
  }

  deploy(): Promise<void> {
    return this.deployWithTerraform();
  }

  private async deployWithTerraform(): Promise<void> {
    await this.setup.progress.step("cdktf deploy", () => this.up.deployment.deploy());
    await this.noteDeployed();
  }

  /** Deploys a stack that has been synthesized again into the work folder, over the one that is up. */
  protected async redeploy(changes: Partial<Setup>): Promise<void> {
    this.setup = { ...this.setup, ...changes };
    this.decisions = undefined;
    forgetDecisions(this.setup.stack, this.setup.workFolder);
    this.prepareCloud(this.up.cloud, await this.leaveOutWhatCannotBeRehearsed(this.tools));
    await this.deployWithTerraform();
  }

  /** The same for one whose infrastructure is as it was, which takes no deploy. */
  protected replaceContents(changes: Partial<Setup> & Pick<Setup, "stack">): void {
    this.setup = { ...this.setup, ...changes, stack: withStandInValues(changes.stack, this.copy) };
  }

  protected async noteDeployed(): Promise<void> {
    const types = recordedInOwnState(this.up.cloud, this.setup.stack).map(({ type }) => type);
    this.summary.push(...(await this.describeDeployed(types)));
    this.isDeployed = true;
  }

  async planAgain(): Promise<void> {
    await this.setup.progress.step("Plan again", () => this.up.deployment.expectEmptyPlan());
    this.summary.push(["Second plan", "empty"]);
  }

  /** A disposable stack must leave nothing behind, and a protected one must lose nothing. */
  async destroy(): Promise<void> {
    const { progress } = this.setup;
    const { cloud, deployment } = this.up;
    if (!this.setup.stack.isProtected) {
      await progress.step("cdktf destroy", async () => {
        await deployment.destroy();
        const stored = cloud.generic.names();
        const others = cloud.leftovers().filter((name) => !stored.includes(name));
        refuse(others.map((name) => `Destroy left behind: ${name}`));
      });
      // The provider never deletes some kinds of resource, such as key rings.
      const left = cloud.leftovers();
      this.gaps.notRehearsed.push(
        ...left.map((subject) => ({ subject, reason: "the destroy did not delete it" })),
      );
      this.summary.push([
        "Destroy",
        left.length > 0 ? "nothing left but what is listed below" : "nothing left",
      ]);
      return;
    }
    await progress.step("cdktf destroy, which must be refused", async () => {
      const before = cloud.leftovers();
      await deployment.expectDestroyRefused();
      const after = new Set(cloud.leftovers());
      refuse(
        before.filter((name) => !after.has(name)).map((name) => `A refused destroy still deleted: ${name}`),
      );
    });
    this.summary.push(["Destroy", "refused, as the stack is protected; nothing deleted"]);
  }

  /** How to reach the deployed stack from outside, once there is one. */
  get access(): Omit<KeptRehearsal, "pid"> | undefined {
    if (!this.isDeployed) return undefined;
    const { cloud, deployment } = this.up;
    return { project: this.setup.stack.project, cloudUrl: cloud.url, env: deployment.environmentForUsers() };
  }

  /** Gets a deployed stack ready to stay up, whichever later stage has failed. */
  async beforeKeeping(): Promise<void> {}

  /** What the local cloud saw that may explain a failure. */
  hints(): string[] {
    const requests = this.cloud?.traffic.requests ?? [];
    return [...new Set(requests.flatMap(({ unsupported, error = "" }) => (unsupported ? [error] : [])))];
  }

  async stop(): Promise<void> {
    await Promise.all([this.host.stop(), this.cloud?.stop()]);
    const requests = this.cloud?.traffic.requests ?? [];
    const lines = requests.map(({ status, verb, url, error = "" }) => `${status} ${verb} ${url} ${error}\n`);
    writeFileSync(path.join(this.setup.logFolder, "requests.log"), lines.join(""));
  }
}
