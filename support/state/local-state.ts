import { existsSync, readdirSync, readFileSync, renameSync, rmSync } from "node:fs";
import path from "node:path";
import { writeWhole } from "../write-whole";
import { commandLine } from "../shell";
import { emptyState, parseState, recordedIn, type StateFile } from "./terraform-state";
import { UserError } from "../user-error";
import type { StoredState } from "./unnamed-states";

export function localStateFolder(): string {
  return path.resolve(process.env.COMPOSER_STACK_STATE_DIR || path.join(".composer-stack", "state"));
}

/** Where a stack without a state bucket keeps its state. */
export function localStateFile(project: string, stackName: string): string {
  return path.join(localStateFolder(), project, `${stackName}.tfstate`);
}

const goodCopyOf = (file: string): string => `${file}.last-good`;

function textOf(file: string): string {
  return existsSync(file) ? readFileSync(file, "utf8") : "";
}

/** Copies the state if it is whole. Terraform's own backup is overwritten by the second run after a loss. */
export function keepGoodCopy(file: string): void {
  const text = textOf(file);
  if (text !== textOf(goodCopyOf(file)) && parseState(text)) writeWhole(goodCopyOf(file), text);
}

/** Terraform would begin with an empty file, which cannot be told from a lost state. */
export function createStateIfAbsent(file: string): void {
  if (!existsSync(file)) writeWhole(file, JSON.stringify(emptyState()));
}

function newestCopyOf(file: string): string | undefined {
  const copies = [goodCopyOf(file), `${file}.backup`].map((copy) => ({
    copy,
    serial: parseState(textOf(copy))?.serial ?? -1,
  }));
  return copies.filter(({ serial }) => serial >= 0).sort((a, b) => b.serial - a.serial)[0]?.copy;
}

/** Undefined before the first deploy. Throws if the state is lost, which Terraform would take for the same. */
export function readLocalState(file: string): StateFile | undefined {
  const text = textOf(file);
  const state = parseState(text);
  if (state) return state;
  const isMissing = !existsSync(file);
  if (isMissing && recordedIn(parseState(textOf(goodCopyOf(file)))).length === 0) return undefined;

  const copy = newestCopyOf(file);
  const damage = isMissing ? "is missing" : text.trim() === "" ? "is empty" : "is damaged";
  const leftovers = [file, goodCopyOf(file)].filter((one) => existsSync(one));
  throw new UserError(
    [
      `The state file ${file} ${damage}, so Terraform no longer knows what is deployed.`,
      copy
        ? `Restore the last good copy: ${commandLine("cp", copy, file)}`
        : "There is no earlier copy of it.",
      `To start again from no state: ${commandLine("rm", ...leftovers)}`,
      "After either, `composer-stack doctor` prints an import for each resource that the state lacks.",
    ].join("\n"),
  );
}

/** Stops at a lost state, and otherwise brings its copy up to date. */
export function protectLocalState(file: string): void {
  if (readLocalState(file)) keepGoodCopy(file);
}

/** Sets aside a state that now lives in a bucket. Terraform leaves the file, which would pass for a lost stack's. */
export function retireLocalState(file: string): void {
  renameSync(file, `${file}.moved-to-bucket`);
  rmSync(goodCopyOf(file), { force: true });
}

/** Every state that is kept in this checkout. */
export function localStates(): StoredState[] {
  const folder = localStateFolder();
  const files = existsSync(folder) ? readdirSync(folder, { recursive: true, encoding: "utf8" }) : [];
  return files.flatMap((relative) => {
    const [project = "", name = "", ...deeper] = relative.split(path.sep);
    if (deeper.length > 0 || !name.endsWith(".tfstate")) return [];
    const place = path.join(folder, relative);
    const state = parseState(textOf(place)) ?? parseState(textOf(goodCopyOf(place)));
    return state ? [{ project, name: path.basename(name, ".tfstate"), place, state }] : [];
  });
}
