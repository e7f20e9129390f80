import { setImmediate } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { type DagReport, importProblems } from "../../rehearsal/airflow";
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
import { environmentOf, type Stack } from "../stack/stack";
import { type Versions, versionsOfFiles, versionsOfRuns, versionsOfSettings } from "./changes";
import { Checkpoint } from "./checkpoint";
import { DagImports } from "./dag-imports";
import { LiveObserver } from "./observer";
import { Touched } from "./touched";

/** What the local cloud holds. Whatever is unset must be put in place again. */
interface Applied {
  infrastructure?: string;
  seeded?: Checkpoint;
  files: Versions<FileEntry>;
  settings: Versions<Setting>;
  /** Until a push has gone through, even if the config changes back. */
  hasOldSettings: boolean;
  runs: Versions<string>;
}

/** What no checkpoint takes back. */
function lastingParts({ secrets, objects }: Seeds): string[] {
  return [
    ...secrets.map(({ project, secretId }) => `${project} ${secretId}`),
    ...objects.filter((object) => object.public).map(({ bucket }) => bucket),
  ];
}

/** A rehearsal that stays up, takes each edit of the project, and reruns the DAGs that it touches. */
export class DevRehearsal extends ReusingRehearsal {
  private readonly applied: Applied;
  private unseeded?: Checkpoint;
  private touched = new Touched();
  private readonly imports = new DagImports();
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
    await this.local.saveVariables();
    await this.reseed();
    const inspected = await this.setup.progress.step("Import the DAG files", () => this.importAgain([]));
    const { caveats } = this.check(inspected, []);
    this.touched = new Touched();
    return [`${counted(inspected.dags.length, "DAG")} imported, and none run yet`, ...caveats].join("; ");
  }

  /** Brings the local cloud up to date and reruns DAGs. Gives a line that says what it did, unless nothing changed. */
  async update(haveSeedsChanged: boolean): Promise<string | undefined> {
    const { applied, touched } = this;
    const { workFolder } = this.setup;
    if (haveSeedsChanged) this.forgetSeeded();
    const [, { stack, all }] = await Promise.all([
      this.local.restoreVariables(),
      // Synth holds this process up, so Airflow is asked first.
      setImmediate().then(() => synthesize(this.setup.stack.name, this.options.config, workFolder)),
    ]);
    const { fingerprint } = infrastructureOf(stack, workFolder);
    const [files, settings] = [versionsOfFiles(stack), versionsOfSettings(stack)];
    const changedFiles = files.changedSince(applied.files);
    const changedSettings = settings.changedSince(applied.settings);
    const mustDeploy = fingerprint !== applied.infrastructure;
    applied.hasOldSettings ||= changedSettings.length > 0;
    const bearsOnAny = mustDeploy || !applied.seeded || applied.hasOldSettings;
    if (!bearsOnAny && changedFiles.length + touched.files.size === 0 && this.imports.isCurrent)
      return undefined;

    const { bucket } = environmentOf(stack);
    const names = changedFiles.filter((file) => file.bucket === bucket).map(({ name }) => name);
    for (const name of names) touched.files.add(name);
    for (const { kind, key } of changedSettings) if (kind === "variables") touched.variables.add(key);
    touched.configOrSeeds ||= bearsOnAny || names.length < changedFiles.length;
    if (bearsOnAny) this.imports.forget();

    // A pipeline may name other tables to copy, which then need synthetic rows.
    const [before, after] = [this.setup.stack, stack].map(({ pipelines }) =>
      pipelines.map(({ checks }) => checks),
    );
    if (mustDeploy || !isDeepStrictEqual(before, after)) this.forgetSeeded();
    const seeds = applied.seeded ? this.setup.seeds : this.readSeeds(stack);
    await (applied.seeded ?? this.unseeded)?.restore();
    try {
      if (mustDeploy) await this.deployAgain({ stack, all, seeds }, fingerprint);
      else this.replaceContents({ stack, all, seeds });
      await this.push(files.removedSince(applied.files), changedFiles);
    } finally {
      if (mustDeploy || applied.hasOldSettings) await this.local.saveVariables();
    }
    Object.assign(applied, { files, settings, hasOldSettings: false });
    if (!applied.seeded) await this.reseed();
    return this.rerun(await this.importAgain(names));
  }

  /** Routine parsing would only slow a save down. */
  override async beforeKeeping(): Promise<void> {}

  private forgetSeeded(): void {
    this.applied.seeded?.discard();
    this.applied.seeded = undefined;
  }

  private readSeeds(stack: Stack): Seeds {
    const seeds = loadSeeds(stack, this.options.seeds);
    const lasting = lastingParts(seeds);
    if (
      !isDeepStrictEqual(seeds.downloads, this.setup.seeds.downloads) ||
      lastingParts(this.setup.seeds).some((part) => !lasting.includes(part))
    ) {
      throw new UserError(
        "Start dev again. It cannot change the seeds' `downloads`, or take back a secret or a public bucket.",
      );
    }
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
    this.imports.forget();
    this.createPrerequisites(cloud, this.setup.stack);
    this.noteUnseeded();
    await this.seed();
    this.applied.seeded = new Checkpoint(cloud, this.setup.stack);
  }

  private async importAgain(changedNames: readonly string[]): Promise<DagReport> {
    if (await this.local.loadPlugins()) {
      this.imports.forget();
      this.touched.files.add("plugins/");
    }
    return this.imports.update(this.local, this.setup.stack, changedNames);
  }

  /** Refuses what a rehearsal would, apart from some import errors. Gives the runs, and what a ✓ does not cover. */
  private check(
    inspected: DagReport,
    tolerated: DagReport["importErrors"],
  ): { sequences: PlannedRun[][]; caveats: string[] } {
    const { report } = excuseMissingModules(this.setup.stack, inspected);
    refuse(
      importProblems({
        ...report,
        importErrors: report.importErrors.filter((one) => !tolerated.includes(one)),
      }),
    );
    const broken = inspected.importErrors.map(({ file }) => file);
    const { sequences, impossible } = this.plan(report, this.options.dag ?? [], broken.length > 0);
    const caveats = [
      ...(broken.length > 0 ? [`not imported: ${broken.join(", ")}`] : []),
      ...(impossible.length > 0 ? [`not run: the seeds' runs of ${dagIdsIn(impossible).join(", ")}`] : []),
    ];
    // Their other DAGs would run without the seeds' parameters and checks.
    const heldBack = dagIdsIn(impossible);
    return {
      sequences: sequences.filter((runs) => !runs.some(({ dagId }) => heldBack.includes(dagId))),
      caveats,
    };
  }

  private async rerun(report: DagReport): Promise<string> {
    const { stack, progress } = this.setup;
    const { sequences: all, caveats } = this.check(report, this.touched.errorsElsewhere(report));
    const wanted = this.touched.dagsToRun(report, this.lastDagIds);
    const sequences = all.filter((runs) => runs.some(({ dagId }) => wanted.has(dagId)));
    const checks = checksByDag(stack, report);
    this.touched = new Touched();
    if (sequences.length === 0) return ["Up to date, and no DAG was run", ...caveats].join("; ");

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
    return [`${counted(this.lastDagIds.length, "DAG")} passed`, ...caveats].join("; ");
  }

  private forgetTraffic(): void {
    const { access, traffic } = this.up.cloud;
    for (const log of [access.denials, traffic.requests, traffic.refusedHosts]) log.length = 0;
  }
}
