import { createHash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import pLimit from "p-limit";
import { type Connection, PLAIN_FIELDS } from "../../support/airflow-connection";
import type { StepInputs } from "../../support/deploy-steps";
import type { EnvironmentEntry, Pool } from "../../support/manifest";
import type { AirflowClient } from "./client";

/** A variable, a pool or a connection. `kind` is also the name of Airflow's command for it. */
export type Setting =
  | {
      readonly kind: "variables";
      readonly key: string;
      readonly value: string;
      readonly description?: string;
    }
  | { readonly kind: "pools"; readonly key: string; readonly value: Pool }
  | { readonly kind: "connections"; readonly key: string; readonly value: Connection };

/** A connection as Airflow shows it, with null for what is not set. */
export type ShownConnection = { readonly [Field in keyof Connection]?: Connection[Field] | null };

export const REQUESTS_AT_ONCE = 4;

/** The REST API masks a value whose key looks sensitive: in a connection's `extra`, and on Airflow 3 in a variable. */
export type Comparison = "same" | "missing" | "different" | "masked";

type StepSettings = Omit<StepInputs["apply-airflow-settings"], "environment">;

/** What the deploy step is given. */
export function settingsOf({
  variables,
  descriptions = {},
  pools,
  connections = {},
}: StepSettings): Setting[] {
  const described = new Map(Object.entries(descriptions));
  return [
    ...Object.entries(variables).map(([key, value]): Setting => ({
      kind: "variables",
      key,
      value,
      description: described.get(key),
    })),
    ...Object.entries(pools).map(([key, value]): Setting => ({ kind: "pools", key, value })),
    ...Object.entries(connections).map(([key, value]): Setting => ({ kind: "connections", key, value })),
  ];
}

/** What a manifest declares. Those in `deferred` have a stand-in for a value that only Terraform will know. */
export function declaredSettings(environment: EnvironmentEntry): { known: Setting[]; deferred: Setting[] } {
  const [known, deferred]: [Setting[], Setting[]] = [[], []];
  for (const { key, value, description } of environment.variables)
    (value === undefined ? deferred : known).push({
      kind: "variables",
      key,
      value: value ?? "",
      description,
    });
  for (const { name, slots, description } of environment.pools)
    known.push({ kind: "pools", key: name, value: { slots, description } });
  for (const { id, value } of environment.connections)
    (value ? known : deferred).push({ kind: "connections", key: id, value: value ?? { conn_type: "" } });
  return { known, deferred };
}

/** "variables/KEY", "pools/NAME" or "connections/ID". */
export function idOf({ kind, key }: Setting): string {
  return `${kind}/${key}`;
}

function partsOf(setting: Setting): unknown[] {
  switch (setting.kind) {
    case "variables":
      return setting.description ? [setting.value, setting.description] : [setting.value];
    case "pools":
      return [String(setting.value.slots), setting.value.description];
    case "connections":
      return [...PLAIN_FIELDS.map((field) => setting.value[field]), setting.value.extra];
  }
}

/** These are stored in environments' buckets, so the form must not change. */
export function fingerprint(setting: Setting): string {
  return createHash("sha256")
    .update(JSON.stringify(partsOf(setting)))
    .digest("hex");
}

/** Airflow 3 parses a value that is JSON, and gives it back spelled its own way. */
function isSameJson(declared: string, shown: string): boolean {
  // Python's JSON has these three, and JavaScript's does not.
  const parse = (text: string): unknown =>
    JSON.parse(
      text.replace(/"(?:[^"\\]|\\.)*"|(NaN|-?Infinity)/g, (all, bare) => (bare ? `["${bare}"]` : all)),
    );
  try {
    return isDeepStrictEqual(parse(declared), parse(shown));
  } catch {
    return false;
  }
}

function compareVariable(declared: string, shown: string | undefined, major: number): Comparison {
  if (shown === undefined) return "missing";
  if (shown === declared || (major === 3 && isSameJson(declared, shown))) return "same";
  return major === 3 && shown.includes("***") ? "masked" : "different";
}

export function comparePool(declared: Pool, shown: Pool | undefined): Comparison {
  if (shown === undefined) return "missing";
  return shown.slots === declared.slots && shown.description === declared.description ? "same" : "different";
}

/** Whether two values of JSON have the same shape, and `isSame` holds for each pair of values in them. */
export function matchesJson(
  declared: unknown,
  shown: unknown,
  isSame: (declared: unknown, shown: unknown) => boolean,
): boolean {
  if (typeof declared !== "object" || typeof shown !== "object" || !declared || !shown)
    return isSame(declared, shown);
  const entries = Object.entries(declared);
  return (
    entries.length === Object.keys(shown).length &&
    entries.every(([key, value]) => matchesJson(value, Reflect.get(shown, key), isSame))
  );
}

export function hasSameFields(declared: Connection, shown: ShownConnection): boolean {
  return PLAIN_FIELDS.every((field) => String(declared[field] ?? "") === String(shown[field] ?? ""));
}

function compareConnection(declared: Connection, shown: ShownConnection | undefined): Comparison {
  if (shown === undefined) return "missing";
  if (!hasSameFields(declared, shown)) return "different";
  let extras: unknown[];
  try {
    extras = [declared, shown].map(({ extra }): unknown => JSON.parse(extra || "{}"));
  } catch {
    return "different";
  }
  if (isDeepStrictEqual(extras[0], extras[1])) return "same";
  const couldBeSame = (one: unknown, other: unknown): boolean =>
    one === other || String(other).includes("***");
  return matchesJson(extras[0], extras[1], couldBeSame) ? "masked" : "different";
}

/**
 * The settings that Airflow's REST API does not show as declared. It runs no command, and keeps no value that it
 * reads, since one that was typed in by hand could be a secret.
 */
export async function findDifferences(
  airflow: AirflowClient,
  settings: readonly Setting[],
): Promise<Map<Setting, Exclude<Comparison, "same">>> {
  const has = (kind: Setting["kind"]): boolean => settings.some((setting) => setting.kind === kind);
  const [variables, pools] = await Promise.all([
    has("variables") ? airflow.variables() : undefined,
    has("pools") ? airflow.pools() : undefined,
  ]);
  const limit = pLimit(REQUESTS_AT_ONCE);
  const compare = async ({ kind, key, value }: Setting): Promise<Comparison> => {
    if (kind === "variables") return compareVariable(value, variables?.get(key), airflow.major);
    if (kind === "pools") return comparePool(value, pools?.get(key));
    // One by one, as Airflow 2's list leaves `extra` out.
    return compareConnection(value, await limit(() => airflow.connection(key)));
  };
  const comparisons = await Promise.all(settings.map(async (one) => [one, await compare(one)] as const));
  return new Map(comparisons.flatMap(([one, result]) => (result === "same" ? [] : [[one, result]])));
}
