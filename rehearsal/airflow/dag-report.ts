import { lastLines } from "../../support/processes";

/** Files are named as objects of the environment's bucket: `dags/report.py`. */
export interface DagReport {
  /** One entry for each file that defines the id. */
  readonly dags: readonly { readonly id: string; readonly file: string }[];
  readonly importErrors: readonly { readonly file: string; readonly message: string }[];
  /** Variables that are read by a key that is spelled out and with no default, in code or in a template. */
  readonly variablesUsed: readonly { readonly key: string; readonly file: string; readonly line: number }[];
  /**
   * For each file that was imported, the names that it read or looked for, with itself and its tasks' template
   * files. A folder that it listed ends in a slash.
   */
  readonly inputs: Readonly<Record<string, readonly string[]>>;
  /** The same for what Airflow loaded ahead of the files. */
  readonly commonInputs: readonly string[];
  /** The files whose import depended on more than their inputs, each with what it does: "starts a process". */
  readonly untracked: Readonly<Record<string, string>>;
  /** The Python and zip files that .airflowignore or safe mode leaves out. */
  readonly notImported: readonly string[];
}

/** A line for each file that does not import, and for each id that several files define. */
export function importProblems({ dags, importErrors }: DagReport): string[] {
  const filesById = new Map<string, string[]>();
  for (const { id, file } of dags) filesById.set(id, [...(filesById.get(id) ?? []), file]);
  return [
    ...importErrors.map(({ file, message }) => `${file} does not import:\n${lastLines(message, 12)}`),
    ...[...filesById]
      .filter(([, files]) => files.length > 1)
      .map(([id, files]) => `The DAG id ${id} is defined in ${files.join(" and in ")}; keep one.`),
  ];
}

const MAY_DEFINE_DAGS = /^dags\/.*\.(py|zip)$/;
/** Plugins, ignore rules, and the compiled modules and metadata of a package that was copied into the bucket. */
const AFFECTS_EVERY_FILE = /^plugins\/|\/\.airflowignore$|\.(so|pyc)$|\.(dist|egg)-info(\/|$)/;

/** The inputs that a change to this object bears on: itself, and each folder above it, listed or looked for. */
function inputsCovering(name: string): string[] {
  const folders = [...name.matchAll(/\//g)].map(({ index }) => name.slice(0, index));
  return [name, `${name}/`, ...folders, ...folders.map((folder) => `${folder}/`)];
}

/**
 * The files to import again once these objects were added, changed or removed. Some may be gone, or turn out to
 * define no DAG. `untracked` files are among them only if one of their known inputs changed.
 */
export function affectedFiles(report: DagReport, changedObjectNames: readonly string[]): string[] {
  const touched = new Set(changedObjectNames.flatMap(inputsCovering));
  const isTouched = (inputs: readonly string[]): boolean => inputs.some((name) => touched.has(name));
  const affectsAll =
    isTouched(report.commonInputs) || changedObjectNames.some((name) => AFFECTS_EVERY_FILE.test(name));
  const known = affectsAll
    ? [...Object.keys(report.inputs), ...report.notImported]
    : Object.entries(report.inputs).flatMap(([file, inputs]) => (isTouched(inputs) ? file : []));
  return [...new Set([...known, ...changedObjectNames.filter((name) => MAY_DEFINE_DAGS.test(name))])].sort();
}

/** `earlier`, with all that it says of `reimportedFiles` replaced by `later`, a report on just those. */
export function mergeReports(
  earlier: DagReport,
  later: DagReport,
  reimportedFiles: readonly string[],
): DagReport {
  const replaced = new Set(reimportedFiles);
  const merge = <Item>(
    itemsOf: (report: DagReport) => readonly Item[],
    fileOf: (item: Item) => string,
  ): Item[] =>
    [...itemsOf(earlier).filter((item) => !replaced.has(fileOf(item))), ...itemsOf(later)].sort((a, b) =>
      fileOf(a) < fileOf(b) ? -1 : Number(fileOf(a) > fileOf(b)),
    );
  const fileOf = ({ file }: { file: string }): string => file;
  const keyOf = ([file]: [string, unknown]): string => file;
  return {
    dags: merge((report) => report.dags, fileOf),
    importErrors: merge((report) => report.importErrors, fileOf),
    variablesUsed: merge((report) => report.variablesUsed, fileOf),
    inputs: Object.fromEntries(merge((report) => Object.entries(report.inputs), keyOf)),
    commonInputs: [...new Set([...earlier.commonInputs, ...later.commonInputs])].sort(),
    untracked: Object.fromEntries(merge((report) => Object.entries(report.untracked), keyOf)),
    notImported: merge((report) => report.notImported, String),
  };
}
