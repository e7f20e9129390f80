import { writeFileSync } from "node:fs";
import path from "node:path";
import type { LocalCloud } from "../../rehearsal/cloud";
import { parseTableName } from "../../rehearsal/cloud/bigquery/names";
import type { Target } from "../../support/kinds";
import { isKnownTarget, withProjectNumbers } from "../../support/manifest";
import { copiedTables } from "../stack/pipeline-checks";
import { createdBy, environmentOf, type Stack } from "../stack/stack";
import type { Seeds } from "./seeds/load";

// What a stack takes to exist before it is deployed.

/** Holds the buckets whose project is not known. */
const OUTSIDE_PROJECT = "outside-the-stack";
const UNIFORM_ACCESS = { uniformBucketLevelAccess: { enabled: true } };

type Data = Pick<Seeds, "tables" | "objects">;
type Placed = Target & { readonly location: string };

/** How the local cloud makes a resource of each kind, if it is not there yet. It takes any key to exist. */
const MAKERS: Readonly<Record<string, (cloud: LocalCloud, target: Placed) => unknown>> = {
  project: ({ projects }, { id }) => projects.add(id),
  "service account": ({ accounts, projects }, { id, project = OUTSIDE_PROJECT }) =>
    accounts.add(projects.add(/@(.+)\.iam\./.exec(id)?.[1] ?? project).id, id),
  bucket: ({ objects, projects }, { id: name, location, project = OUTSIDE_PROJECT }) =>
    objects.buckets.has(name) ||
    objects.createBucket(projects.add(project).id, { name, location, iamConfiguration: UNIFORM_ACCESS }),
  secret: ({ secrets }, { id, project = OUTSIDE_PROJECT }) => secrets.ensure(project, id),
  dataset({ bigquery, projects }, { id: datasetId, location, project = OUTSIDE_PROJECT }) {
    const name = { projectId: projects.add(project).id, datasetId };
    if (!bigquery.hasDataset(name)) bigquery.ensureDataset(name, location);
  },
};

const bucket = (name: string, project?: string): Target => ({ kind: "bucket", name, id: name, project });

function datasetOf(table: string, location: string): Target {
  const { projectId: project, datasetId: id } = parseTableName(table);
  return { kind: "dataset", name: `${project}.${id}`, id, project, location };
}

function numbered(cloud: LocalCloud, text: string): string {
  return withProjectNumbers(text, (project) => String(cloud.projects.add(project).number));
}

/** The address of the account that the stack's tasks run as. */
export function workerEmail(stack: Stack, cloud: LocalCloud): string {
  return numbered(cloud, environmentOf(stack).account);
}

/** The first to name a resource places it, so those that know its location come first. */
function wantedBy(stack: Stack, seeds: Data, region: string): Target[] {
  const ownBuckets = stack.environments.flatMap((environment) => environment.ownBuckets);
  const inProject = (target: Target): Target =>
    ownBuckets.includes(target.id) || target.kind === "service account"
      ? { project: stack.project, ...target }
      : target;
  return [
    ...stack.resources.flatMap(({ target, isImported }) => (target && isImported ? target : [])),
    ...seeds.tables.flatMap(({ name, location }) => (location ? datasetOf(name, location) : [])),
    ...copiedTables(stack).flatMap(({ source, sourceLocation, target, targetLocation }) => [
      datasetOf(source, sourceLocation),
      datasetOf(target, targetLocation),
    ]),
    ...stack.existing.map(({ target }) => inProject(target)),
    ...stack.grantsByOthers.map(({ on }) => on),
    ...(stack.state.bucket ? [bucket(stack.state.bucket)] : []),
    ...seeds.objects.map((object) => bucket(object.bucket)),
    ...seeds.tables.map(({ name }) => datasetOf(name, name.startsWith(`${stack.project}.`) ? region : "US")),
  ];
}

/**
 * Makes what the stack and the seeds take to exist.
 * @param leftOut what another stack is going to create
 */
export function createPrerequisites(
  cloud: LocalCloud,
  stack: Stack,
  seeds: Data,
  leftOut: readonly Target[] = [],
): void {
  const region = stack.environments[0]?.region ?? "us-central1";
  const imported = stack.resources.flatMap(({ target, isImported }) => (isImported ? (target ?? []) : []));
  const toCome = [...createdBy(stack).filter((target) => !imported.includes(target)), ...leftOut];
  const isToCome = new Set(toCome.map(({ kind, name }) => `${kind} ${name}`));
  for (const { project } of [stack, ...createdBy(stack).filter(isKnownTarget)])
    if (project) cloud.projects.add(project);
  for (const target of wantedBy(stack, seeds, region).filter(isKnownTarget)) {
    if (!isToCome.has(`${target.kind} ${target.name}`))
      MAKERS[target.kind]?.(cloud, { ...target, location: target.location ?? region });
  }
  // An account of someone else's must exist to be granted to.
  for (const { member } of stack.grants) {
    const [, email] = /^serviceAccount:([\w-]+@[\w.-]+\.gserviceaccount\.com)$/.exec(member) ?? [];
    if (email && !isToCome.has(`service account ${email}`))
      MAKERS["service account"]?.(cloud, {
        kind: "service account",
        name: email,
        id: email,
        location: region,
      });
  }
  for (const role of stack.unlistedRoles) cloud.access.newerRoles.add(role);
  makeOthersGrants(cloud, stack, seeds);
  for (const { account, ownBuckets } of stack.environments)
    cloud.access.confineWorker(`serviceAccount:${numbered(cloud, account)}`, ownBuckets);
}

/** The same for a stack that has no seeds here. */
export function createPrerequisitesOf(cloud: LocalCloud, stack: Stack, leftOut: readonly Target[]): void {
  createPrerequisites(cloud, stack, { tables: [], objects: [] }, leftOut);
}

/** The grants that the stack leaves to the owners of other projects, and those on public objects. */
function makeOthersGrants(cloud: LocalCloud, stack: Stack, seeds: Data): void {
  for (const { on, role, member } of stack.grantsByOthers)
    cloud.projects.add(on.project ?? on.id).policy.grant(role, numbered(cloud, member));
  for (const object of seeds.objects.filter((one) => one.public)) {
    const { policy } = cloud.objects.buckets.get(object.bucket) ?? {};
    for (const role of ["objectViewer", "legacyBucketReader"])
      policy?.grant(`roles/storage.${role}`, "allUsers");
  }
}

/** Makes the state bucket exist before the bootstrap stack, if there is one, is deployed. That then imports it. */
export function createStateBucket(cloud: LocalCloud, stacks: readonly Stack[]): void {
  for (const { bootstrap, folder } of stacks) {
    if (!bootstrap) continue;
    const { project = OUTSIDE_PROJECT, id: name, location, address: to } = bootstrap.stateBucket;
    if (!cloud.objects.buckets.has(name))
      cloud.objects.createBucket(cloud.projects.add(project).id, { name, location });
    const imports = { import: [{ to, id: `${project}/${name}` }] };
    writeFileSync(path.join(folder, "state-bucket.tf.json"), JSON.stringify(imports));
  }
}
