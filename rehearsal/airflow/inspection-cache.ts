import { createCipheriv, createDecipheriv, createHash, randomBytes } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import path from "node:path";
import { writeWhole } from "../../support/write-whole";
import type { AirflowInstall } from "../tools";
import { affectedFiles, type DagReport } from "./dag-report";
import { airflowVariables, PYTHON_FOLDER } from "./settings";

/** Of each file's content, by its name in the bucket. */
export type Digests = Readonly<Record<string, string>>;

export interface SavedInspection {
  readonly digests: Digests;
  readonly report: DagReport;
}

const CIPHER = "aes-256-gcm";
const [NONCE_BYTES, TAG_BYTES] = [12, 16];
const DIFFERS_BY_RUN = /^(PATH|TMPDIR)$|SECRET/;
/** Any other file may be read by native code, such as pyarrow's, which opens it unseen. */
const READ_BY_PYTHON_ONLY = /\.(py|sql|sh|md|ya?ml|j2|jinja)$/;

function describeAirflow(install: AirflowInstall): unknown {
  const libraries = path.join(install.binDir, "../lib");
  const packages = readdirSync(libraries)
    .filter((name) => name.startsWith("python"))
    .map((name) => readdirSync(path.join(libraries, name, "site-packages")))
    .flatMap((names) => names.filter((name) => name.endsWith(".dist-info")));
  const ownCode = readdirSync(PYTHON_FOLDER, { recursive: true, encoding: "utf8" })
    .filter((name) => name.endsWith(".py"))
    .sort()
    .map((name) => [name, readFileSync(path.join(PYTHON_FOLDER, name), "utf8")]);
  const options = Object.entries(airflowVariables(install, { home: "", gcs: "" })).filter(
    ([name]) => !DIFFERS_BY_RUN.test(name),
  );
  return [install, packages.sort(), ownCode, options];
}

/**
 * The last inspection's results. The file is encrypted with a digest of all that they depend on besides the bucket.
 * So one that is stale or damaged cannot be read, nor can a secret that a DAG put in its id.
 */
export class InspectionCache {
  private readonly key: Buffer;

  constructor(
    private readonly file: string,
    install: AirflowInstall,
    settings: unknown,
  ) {
    this.key = createHash("sha256")
      .update(JSON.stringify([describeAirflow(install), settings]))
      .digest();
  }

  read(): SavedInspection | undefined {
    try {
      const bytes = readFileSync(this.file);
      const nonce = bytes.subarray(0, NONCE_BYTES);
      const decipher = createDecipheriv(CIPHER, this.key, nonce, { authTagLength: TAG_BYTES });
      decipher.setAuthTag(bytes.subarray(-TAG_BYTES));
      const text = Buffer.concat([
        decipher.update(bytes.subarray(NONCE_BYTES, -TAG_BYTES)),
        decipher.final(),
      ]);
      return JSON.parse(text.toString()) as SavedInspection;
    } catch {
      return undefined;
    }
  }

  write({ digests, report }: SavedInspection): void {
    // A file that failed is imported again, so its message is not needed.
    const importErrors = report.importErrors.map(({ file }) => ({ file, message: "" }));
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv(CIPHER, this.key, nonce);
    const text = JSON.stringify({ digests, report: { ...report, importErrors } });
    const bytes = Buffer.concat([nonce, cipher.update(text), cipher.final(), cipher.getAuthTag()]);
    try {
      writeWhole(this.file, bytes);
    } catch (error) {
      // A checkout that is read-only can still be checked.
      console.error(`The results were not saved for the next check: ${(error as Error).message}`);
    }
  }
}

/** The files under dags/ whose saved results no longer hold. Undefined if none can be trusted. */
export function outdatedFiles(saved: SavedInspection, digests: Digests): string[] | undefined {
  const { report } = saved;
  const changed = Object.keys({ ...saved.digests, ...digests }).filter(
    (name) => saved.digests[name] !== digests[name],
  );
  const seenRead = new Set(Object.values(report.inputs).flat());
  if (changed.some((name) => !READ_BY_PYTHON_ONLY.test(name) && !seenRead.has(name))) return undefined;
  return [
    ...new Set([
      ...affectedFiles(report, changed),
      // These are searched for variables, even if no DAG uses them.
      ...changed.filter((name) => name.startsWith("dags/")),
      ...Object.keys(report.untracked),
      ...report.importErrors.map(({ file }) => file),
    ]),
  ];
}
