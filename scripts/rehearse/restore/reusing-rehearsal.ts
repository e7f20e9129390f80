import { pushData, settingsInputs } from "../contents";
import { readOwnState, recordedInOwnState, writeOwnState } from "../own-state";
import { Rehearsal, type RehearsalSetup } from "../rehearsal";
import { infrastructureOf, toolsFingerprint } from "./fingerprints";
import { type Fingerprints, type SavedDeployment, SavedDeploymentFile } from "./saved-deployment";
import { restoreSnapshot, takeSnapshot, watchInfrastructure } from "./snapshot";

/** A restored rehearsal can give no verdict, for the reason in the message, and must begin again with a deploy. */
export class NeedsFullRehearsal extends Error {}

/** Restores the deployment of the last full rehearsal that passed, if only the stack's contents have changed since. */
export class ReusingRehearsal extends Rehearsal {
  /** Set if that is what it does. */
  restored?: SavedDeployment;
  private readonly file: SavedDeploymentFile;
  /** Unset if they could miss a change. */
  private fingerprints?: Fingerprints;
  private deployed?: Omit<SavedDeployment, "passedAt" | "leftByDestroy">;
  private changedByTasks!: () => Promise<string | undefined>;

  constructor(setup: RehearsalSetup, { fresh }: { readonly fresh?: boolean }) {
    super(setup);
    this.file = new SavedDeploymentFile(setup.stack.name);
    // Now, so that if this rehearsal fails the next cannot pass on the strength of an older one.
    if (fresh) this.file.remove();
  }

  protected override onToolsFound(tools: readonly string[]): void {
    const { stack, workFolder, progress } = this.setup;
    const { fingerprint, readsFiles } = infrastructureOf(stack, workFolder);
    if (readsFiles) return;
    this.fingerprints = { infrastructure: fingerprint, tools: toolsFingerprint(tools) };
    const found = this.file.read(this.fingerprints);
    if (typeof found === "string") return progress.say(`  Deploying afresh, as ${found}`);
    this.restored = found;
    this.decisions = found?.decisions;
  }

  override async deploy(): Promise<void> {
    const { cloud } = this.up;
    const { restored, decisions } = this;
    if (restored) await this.setup.progress.step("Restore the last deployment", () => this.restore(restored));
    else await super.deploy();

    const { stack } = this.setup;
    const snapshot = restored?.cloud ?? (await takeSnapshot(cloud, stack));
    const urls = [cloud.url, this.environment.config.airflowUri];
    this.deployed = decisions && { cloud: snapshot, state: readOwnState(cloud, stack), urls, decisions };
    // The log leaves out a secret's value, and the state would keep it.
    if (snapshot.writes.some(({ method }) => method.endsWith(".addVersion"))) this.deployed = undefined;
    // A protected stack's destroy is refused, whatever its buckets hold.
    const destroyed = stack.isProtected ? [] : recordedInOwnState(cloud, stack);
    this.changedByTasks = await watchInfrastructure(cloud, snapshot, destroyed);
  }

  private async restore(saved: SavedDeployment): Promise<void> {
    const { cloud, deployment } = this.up;
    const { stack } = this.setup;
    const isWhole = await restoreSnapshot(cloud, saved.cloud, stack);
    if (isWhole) {
      await writeOwnState(cloud, stack, saved.state);
      await this.noteDeployed();
    }
    if (!isWhole || this.environment.state !== "RUNNING")
      throw new NeedsFullRehearsal("The last deployment could not be restored");

    const urls = [cloud.url, this.environment.config.airflowUri];
    const moved = (url: string): string => urls[saved.urls.indexOf(url)] ?? url;
    await writeOwnState(cloud, stack, saved.state.replace(/http:\/\/127\.0\.0\.1:\d+/g, moved));
    await Promise.all([this.pushSettings(), pushData(deployment, stack)]);
  }

  protected async pushSettings(): Promise<void> {
    const { cloud, deployment } = this.up;
    const { stack } = this.setup;
    const inputs = settingsInputs(stack, recordedInOwnState(cloud, stack));
    await deployment.runStep("apply-airflow-settings", inputs, stack.folder);
  }

  override async planAgain(): Promise<void> {
    const changed = await this.changedByTasks();
    if (this.restored && changed) throw new NeedsFullRehearsal(`A task or a seed made or changed ${changed}`);
    // A restored rehearsal of these DAGs would only have to begin again.
    if (changed) this.deployed = undefined;
    if (!this.restored) return super.planAgain();

    const { passedAt, leftByDestroy } = this.restored;
    const time = `${passedAt.toISOString().slice(0, 16).replace("T", " ")} UTC`;
    this.summary.push([
      "Not repeated",
      `the deploy, second plan and destroy, which passed at ${time} on the same infrastructure; --fresh repeats them`,
    ]);
    this.gaps.notRehearsed.push(...leftByDestroy);
  }

  override async destroy(): Promise<void> {
    if (this.restored) return;
    const { notRehearsed } = this.gaps;
    const before = notRehearsed.length;
    await super.destroy();
    if (!this.fingerprints || !this.deployed) return this.file.remove();
    const leftByDestroy = notRehearsed.slice(before);
    this.file.write(this.fingerprints, { ...this.deployed, leftByDestroy, passedAt: new Date() });
  }
}
