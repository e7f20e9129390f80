import { affectedFiles, type DagReport, type LocalAirflow, mergeReports } from "../../rehearsal/airflow";
import { environmentFiles, type Stack } from "../stack/stack";

/** Keeps a report on all DAG files, and Airflow's own parse of them, up to date at the cost of those that changed. */
export class DagImports {
  private report?: DagReport;
  /** Those that Airflow imported last time. */
  private dagFiles: readonly string[] = [];

  get isCurrent(): boolean {
    return this.report !== undefined;
  }

  /** For a change that may bear on any file. */
  forget(): void {
    this.report = undefined;
  }

  async update(airflow: LocalAirflow, stack: Stack, changedNames: readonly string[]): Promise<DagReport> {
    const earlier = this.report;
    this.forget();
    const affected = earlier && affectedFiles(earlier, changedNames);
    const present = environmentFiles(stack);
    const known = this.dagFiles.filter((file) => present.has(file) && (affected?.includes(file) ?? true));
    const inspect = async (): Promise<DagReport> => {
      if (!earlier || !affected) return airflow.inspectDags();
      return affected.length > 0
        ? mergeReports(earlier, await airflow.inspectDags(affected), affected)
        : earlier;
    };
    const [report] = await Promise.all([inspect(), airflow.parse(known)]);

    const added = Object.keys(report.inputs).filter((file) => !this.dagFiles.includes(file));
    // The processor's first pass takes all files by itself.
    if (this.dagFiles.length > 0 && added.length > 0) await airflow.parse(added);
    this.dagFiles = Object.keys(report.inputs);
    return (this.report = report);
  }
}
