import { isDeepStrictEqual } from "node:util";
import { affectedFiles, type DagReport, importProblems, mergeReports } from "../../rehearsal/airflow";
import { counted } from "../../support/counted";
import type { FileEntry } from "../../support/manifest";
import { refuse, UserError } from "../../support/user-error";
import type { DagRun } from "../airflow/client";
import type { Setting } from "../airflow/settings";
import { pushData, pushFiles } from "../rehearse/contents";
import { dagIdsIn } from "../rehearse/dag-runs";
import { recordKept } from "../rehearse/kept";
import { type RehearsalOptions, synthesize } from "../rehearse/open";
import { excuseMissingModules } from "../rehearse/own-index";
import { checksByDag } from "../rehearse/pipeline-checks";
import type { RehearsalSetup } from "../rehearse/rehearsal";
import { infrastructureOf } from "../rehearse/restore/fingerprints";
import { ReusingRehearsal } from "../rehearse/restore/reusing-rehearsal";
import { loadSeeds, type PlannedRun, type Seeds } from "../rehearse/seeds/load";
import { runRows } from "../rehearse/summary";
import { environmentFiles, environmentOf, type Stack } from "../stack/stack";
import { type Versions, versionsOfFiles, versionsOfRuns, versionsOfSettings } from "./changes";
import { Checkpoint } from "./checkpoint";
import { LiveObserver } from "./observer";

/** What the local cloud holds. Whatever is unset must be put in place again. */
interface Applied {
  infrastructure?: string;
  seeded?: Checkpoint;
  /** Of the files and the settings as they are now. */
  report?: DagReport;
  files: Versions<FileEntry>;
  settings: Versions<Setting>;
  /** Until a push has gone through, even if the config changes back. */
  hasOldSettings: boolean;
  runs: Versions<string>;
}

/** What has changed since DAGs were last run. It outlives an update that fails before it gets that far. */
class Touched {
  /** The names of objects in the environment's bucket. */
  readonly files = new Set<string>();
  readonly variables = new Set<string>();
  readonly dagIds = new Set<string>();
  /** The config or the seeds, which may bear on any DAG. */
  configOrSeeds = false;
}

/** A rehearsal that stays up, takes each edit of the project, and reruns the DAGs that it touches. */
export class DevRehearsal extends ReusingRehearsal {
  private readonly applied: Applied;
  private unseeded?: Checkpoint;
  private touched = new Touched();
  /** Those that Airflow imported last time. */
  private dagFiles: readonly string[] = [];
  private lastRuns = new Set<DagRun>();
  private lastDagIds: readonly string[] = [];

  constructor(
    setup: RehearsalSetup,
    private readonly options: RehearsalOptions,
  ) {
    super(setup, options);
    const { stack, seeds, workFolder } = setup;
    this.lastDagIds = options.dag ?? [];
    this.applied = {
      infrastructure: infrastructureOf(stack, workFolder).fingerprint,
      files: versionsOfFiles(stack),
      settings: versionsOfSettings(stack),
      hasOldSettings: false,
      runs: versionsOfRuns(seeds),
    };
  }

  /** Seeds the first deployment and imports its DAG files. Gives a line that says how that went. */
  async open(): Promise<string> {
    await this.reseed();
    const report = await this.setup.progress.step("Import the DAG files", () => this.importAgain([]));
    refuse(importProblems(report));
    this.plan(report, this.options.dag ?? [], true);
    return `${counted(report.dags.length, "DAG")} imported, and none run yet`;
  }

  /** Brings the local cloud up to date and reruns DAGs. Gives a line that says what it did, unless nothing changed. */
  async update(haveSeedsChanged: boolean): Promise<string | undefined> {
    const { applied, touched } = this;
    const { workFolder } = this.setup;
    if (haveSeedsChanged) this.forgetSeeded();
    const { stack, all } = await synthesize(this.setup.stack.name, this.options.config, workFolder);
    const { fingerprint } = infrastructureOf(stack, workFolder);
    const [files, settings] = [versionsOfFiles(stack), versionsOfSettings(stack)];
    const changedFiles = files.changedSince(applied.files);
    const changedSettings = settings.changedSince(applied.settings);
    const mustDeploy = fingerprint !== applied.infrastructure;
    applied.hasOldSettings ||= changedSettings.length > 0;
    const bearsOnAny = mustDeploy || !applied.seeded || applied.hasOldSettings;
    if (!bearsOnAny && changedFiles.length + touched.files.size === 0 && applied.report) return undefined;

    const { bucket } = environmentOf(stack);
    const names = changedFiles.filter((file) => file.bucket === bucket).map(({ name }) => name);
    for (const name of names) touched.files.add(name);
    for (const { kind, key } of changedSettings) if (kind === "variables") touched.variables.add(key);
    touched.configOrSeeds ||= bearsOnAny || names.length < changedFiles.length;
    if (bearsOnAny) applied.report = undefined;

    // A pipeline may name other tables to copy, which then need synthetic rows.
    const [before, after] = [this.setup.stack, stack].map(({ pipelines }) =>
      pipelines.map(({ checks }) => checks),
    );
    if (mustDeploy || !isDeepStrictEqual(before, after)) this.forgetSeeded();
    const seeds = applied.seeded ? this.setup.seeds : this.readSeeds(stack);
    await (applied.seeded ?? this.unseeded)?.restore();
    if (mustDeploy) await this.deployAgain({ stack, all, seeds }, fingerprint);
    else this.replaceContents({ stack, all, seeds });
    await this.push(files.removedSince(applied.files), changedFiles);
    Object.assign(applied, { files, settings, hasOldSettings: false });
    if (!applied.seeded) await this.reseed();
    return this.rerun(await this.importAgain(names));
  }

  private forgetSeeded(): void {
    this.applied.seeded?.discard();
    this.applied.seeded = undefined;
  }

  private readSeeds(stack: Stack): Seeds {
    const seeds = loadSeeds(stack, this.options.seeds);
    if (!isDeepStrictEqual(seeds.downloads, this.setup.seeds.downloads))
      throw new UserError(
        "The seeds' `downloads` have changed, and are read only at the start. Start dev again.",
      );
    const runs = versionsOfRuns(seeds);
    for (const id of runs.editedSince(this.applied.runs)) this.touched.dagIds.add(id);
    this.applied.runs = runs;
    return seeds;
  }

  private async deployAgain(changes: Partial<RehearsalSetup>, fingerprint: string): Promise<void> {
    const { airflowUri } = this.environment.config;
    this.applied.infrastructure = undefined;
    try {
      await this.redeploy(changes);
    } finally {
      // Even half a deploy is in the state, and must not be taken back.
      this.noteUnseeded();
    }
    this.applied.infrastructure = fingerprint;
    const { access } = this;
    if (!access || access.airflowUrl === airflowUri) return;
    recordKept(access);
    this.setup.progress.say(`The environment was replaced. Airflow is now at ${access.signInUrl}`);
  }

  private async push(removed: readonly FileEntry[], changed: readonly FileEntry[]): Promise<void> {
    const { cloud, deployment } = this.up;
    const { stack } = this.setup;
    const isMissing = ({ bucket, name }: FileEntry): boolean =>
      !cloud.objects.buckets.get(bucket)?.objects.has(name);
    if (this.applied.hasOldSettings) await this.pushSettings();
    // Restoring the checkpoint takes away a file that a task has written over.
    if ([...changed, ...stack.files.filter(isMissing)].some(({ isData }) => isData))
      await pushData(deployment, stack);
    for (const file of removed)
      if (!file.isData && !isMissing(file)) cloud.objects.delete(file.bucket, file.name);
    await pushFiles(cloud, [
      ...changed.filter((file) => !removed.includes(file)),
      ...stack.files.filter(isMissing),
    ]);
  }

  private noteUnseeded(): void {
    this.unseeded?.discard();
    this.unseeded = new Checkpoint(this.up.cloud, this.setup.stack);
  }

  private async reseed(): Promise<void> {
    const { cloud } = this.up;
    this.applied.report = undefined;
    this.createPrerequisites(cloud, this.setup.stack);
    this.noteUnseeded();
    await this.seed();
    this.applied.seeded = new Checkpoint(cloud, this.setup.stack);
  }

  /** Imports the DAG files that depend on these objects, or all if the last report no longer holds. */
  private async importAgain(changedNames: readonly string[]): Promise<DagReport> {
    const { local, applied } = this;
    const { stack } = this.setup;
    const earlier = applied.report;
    applied.report = undefined;
    await local.loadPlugins();
    const affected = earlier && affectedFiles(earlier, changedNames);
    const present = environmentFiles(stack);
    const known = this.dagFiles.filter((file) => present.has(file) && (affected?.includes(file) ?? true));
    const [later] = await Promise.all([
      affected?.length === 0 ? earlier : local.inspectDags(affected),
      local.parse(known),
    ]);
    const report =
      earlier && affected?.length
        ? mergeReports(earlier, later as DagReport, affected)
        : (later as DagReport);
    const added = Object.keys(report.inputs).filter((file) => !this.dagFiles.includes(file));
    // The processor's first pass has taken all files.
    if (this.dagFiles.length > 0 && added.length > 0) await local.parse(added);
    this.dagFiles = Object.keys(report.inputs);
    applied.report = report;
    return excuseMissingModules(stack, report).report;
  }

  /** The ids of the DAGs that depend on what changed. Where that cannot be told, those of the last runs. */
  private touchedDags(report: DagReport): Set<string> {
    const { files, variables, dagIds, configOrSeeds } = this.touched;
    const readers = report.variablesUsed.filter(({ key }) => variables.has(key)).map(({ file }) => file);
    const dagsOf = (names: readonly string[]): string[] => {
      const affected = new Set(affectedFiles(report, names));
      return report.dags.filter(({ file }) => affected.has(file)).map(({ id }) => id);
    };
    const isUntold = configOrSeeds || [...files].some((name) => dagsOf([name]).length === 0);
    return new Set([...dagsOf([...files, ...readers]), ...dagIds, ...(isUntold ? this.lastDagIds : [])]);
  }

  private async rerun(report: DagReport): Promise<string> {
    const { stack, progress } = this.setup;
    const affected = new Set(affectedFiles(report, [...this.touched.files]));
    const elsewhere = this.touched.configOrSeeds
      ? []
      : report.importErrors.filter(({ file }) => !affected.has(file));
    refuse(
      importProblems({
        ...report,
        importErrors: report.importErrors.filter((one) => !elsewhere.includes(one)),
      }),
    );
    const caveat =
      elsewhere.length > 0 ? `; still broken: ${elsewhere.map(({ file }) => file).join(", ")}` : "";

    const wanted = this.touchedDags(report);
    const isWanted = (runs: readonly PlannedRun[]): boolean => runs.some(({ dagId }) => wanted.has(dagId));
    const sequences = this.plan(report, this.options.dag ?? [], true).sequences.filter(isWanted);
    const checks = checksByDag(stack, report);
    this.touched = new Touched();
    if (sequences.length === 0) return `Up to date, and no DAG was run${caveat}`;

    this.lastDagIds = dagIdsIn(sequences);
    // An old run would block one of the same date, or a task that depends on the past.
    const stale = [...this.lastRuns].filter(({ dagId }) => this.lastDagIds.includes(dagId));
    await Promise.all(stale.map((run) => this.airflow.deleteRun(run)));
    this.forgetTraffic();
    const observer = new LiveObserver(
      (line) => progress.say(line),
      () => this.hints(),
    );
    try {
      const results = await this.run(checks, sequences, this.options.timeout, observer);
      for (const [label, text] of runRows(results, stack.project))
        progress.say(`  ${label.padEnd(15)} ${text}`);
    } finally {
      observer.showHints();
      this.lastRuns = new Set([
        ...[...this.lastRuns].filter((run) => !stale.includes(run)),
        ...observer.runs,
      ]);
    }
    return `${counted(this.lastDagIds.length, "DAG")} passed${caveat}`;
  }

  private forgetTraffic(): void {
    const { access, traffic } = this.up.cloud;
    for (const log of [access.denials, traffic.requests, traffic.refusedHosts]) log.length = 0;
  }
}
