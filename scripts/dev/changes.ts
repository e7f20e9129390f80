import { checksumOf } from "../../support/data-folder";
import type { FileEntry } from "../../support/manifest";
import { declaredSettings, fingerprint, idOf, type Setting } from "../airflow/settings";
import { isContent, objectUri } from "../rehearse/contents";
import type { Seeds } from "../rehearse/seeds/load";
import { bytesOf } from "../stack/files";
import { environmentOf, type Stack } from "../stack/stack";

/** Things by their names, each with a text that changes when it does. */
export class Versions<Item> {
  private readonly entries: ReadonlyMap<string, readonly [item: Item, version: string]>;

  constructor(items: readonly Item[], nameOf: (item: Item) => string, versionOf: (item: Item) => string) {
    this.entries = new Map(items.map((item) => [nameOf(item), [item, versionOf(item)]]));
  }

  /** Those that are new or different. */
  editedSince(earlier: Versions<Item>): Item[] {
    return [...this.entries].flatMap(([name, [item, version]]) =>
      earlier.entries.get(name)?.[1] === version ? [] : [item],
    );
  }

  removedSince(earlier: Versions<Item>): Item[] {
    return [...earlier.entries].flatMap(([name, [item]]) => (this.entries.has(name) ? [] : [item]));
  }

  changedSince(earlier: Versions<Item>): Item[] {
    return [...this.editedSince(earlier), ...this.removedSince(earlier)];
  }
}

export function versionsOfFiles(stack: Stack): Versions<FileEntry> {
  return new Versions(stack.files.filter(isContent), objectUri, (file) => checksumOf(bytesOf(file)));
}

/** Of its variables, pools and connections. */
export function versionsOfSettings(stack: Stack): Versions<Setting> {
  return new Versions(declaredSettings(environmentOf(stack)).known, idOf, fingerprint);
}

/** Of what the seeds say about each DAG's runs, by the DAG's id. */
export function versionsOfRuns({ sequences }: Seeds): Versions<string> {
  const runs = sequences.flat();
  const runsOf = (id: string): string => JSON.stringify(runs.filter(({ dagId }) => dagId === id));
  return new Versions(
    runs.map(({ dagId }) => dagId),
    String,
    runsOf,
  );
}
