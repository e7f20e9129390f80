import { affectedFiles, type DagReport } from "../../rehearsal/airflow";

/** What has changed since DAGs were last run. It outlives an update that fails before it gets that far. */
export class Touched {
  /** The names of objects in the environment's bucket. */
  readonly files = new Set<string>();
  readonly variables = new Set<string>();
  readonly dagIds = new Set<string>();
  /** The config or the seeds, which may bear on any DAG. */
  configOrSeeds = false;

  /** The ids of the DAGs that depend on it. Where that cannot be told, those of the last round too. */
  dagsToRun(report: DagReport, lastRound: readonly string[]): Set<string> {
    const readers = report.variablesUsed.filter(({ key }) => this.variables.has(key)).map(({ file }) => file);
    const dagsOf = (names: readonly string[]): string[] => {
      const affected = new Set(affectedFiles(report, names));
      return report.dags.filter(({ file }) => affected.has(file)).map(({ id }) => id);
    };
    const isUntold = this.configOrSeeds || [...this.files].some((name) => dagsOf([name]).length === 0);
    return new Set([...dagsOf([...this.files, ...readers]), ...this.dagIds, ...(isUntold ? lastRound : [])]);
  }

  /** The import errors that it cannot have caused. */
  errorsElsewhere(report: DagReport): DagReport["importErrors"] {
    const affected = new Set(affectedFiles(report, [...this.files]));
    return this.configOrSeeds ? [] : report.importErrors.filter(({ file }) => !affected.has(file));
  }
}
