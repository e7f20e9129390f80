import { readFileSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { DEPLOYER, type LocalCloud } from "../../../rehearsal/cloud";
import type { StoredObject } from "../../../rehearsal/cloud/storage/object-store";
import { DATA_FOLDER } from "../../../support/data-folder";
import type { RecordedResource } from "../../../support/state/terraform-state";
import type { Stack } from "../../stack/stack";
import { isContent, objectUri, pushFiles } from "../contents";
import { answered, answersTo, type DeployRequests, deployRequestsIn, repeat } from "./requests";

/** A local cloud straight after a deploy: no seed, nothing that a task wrote, and none of the stack's contents. */
export interface CloudSnapshot extends DeployRequests {
  readonly objects: readonly (Omit<StoredObject, "file"> & { readonly bytes: Buffer })[];
  /** The names of the resources and grants that the deploy made. */
  readonly made: readonly string[];
}

export async function takeSnapshot(cloud: LocalCloud, stack: Stack): Promise<CloudSnapshot> {
  const contents = new Set(stack.files.filter(isContent).map(objectUri));
  const { writes, reads } = deployRequestsIn(cloud.traffic.requests);
  return {
    writes,
    reads: await answered(cloud, reads),
    objects: cloud.objects
      .all()
      .filter((object) => object.uploader === DEPLOYER && !contents.has(objectUri(object)))
      .map(({ file, ...object }) => ({ ...object, bytes: readFileSync(file) })),
    made: cloud.leftovers().sort(),
  };
}

/** Fills a new cloud from a snapshot, with the stack's files as they are now. Resolves to whether all came out the same. */
export async function restoreSnapshot(
  cloud: LocalCloud,
  snapshot: CloudSnapshot,
  stack: Stack,
): Promise<boolean> {
  const { objects } = cloud;
  const filled = new Set<string>();
  // At once, so that an environment finds its pip.conf and its DAGs as it is created.
  const fillNewBuckets = async (): Promise<void> => {
    for (const bucket of [...objects.buckets.keys()].filter((name) => !filled.has(name))) {
      filled.add(bucket);
      for (const { bytes, ...object } of snapshot.objects.filter((one) => one.bucket === bucket))
        objects.place({ ...object, ...(await objects.receive(bytes)) });
      await pushFiles(
        cloud,
        stack.files.filter((file) => file.bucket === bucket),
      );
    }
  };
  await fillNewBuckets();
  for (const write of snapshot.writes) {
    if (!(await repeat(cloud, write))) return false;
    await fillNewBuckets();
  }
  return (
    [...snapshot.objects, ...stack.files.filter(isContent)].every(({ bucket }) => filled.has(bucket)) &&
    isDeepStrictEqual(cloud.leftovers().sort(), snapshot.made) &&
    // A data source may have read something that only a seed provided.
    (await answered(cloud, snapshot.reads)).length === snapshot.reads.length
  );
}

/** What a bucket or a dataset holds, if Terraform deletes it only when it is empty. */
function inTheWayOfDestroy(
  { objects, bigquery }: LocalCloud,
  { type, attributes }: RecordedResource,
): string[] {
  const { name, project, dataset_id, force_destroy, delete_contents_on_destroy } = attributes;
  if (type === "google_storage_bucket" && !force_destroy)
    return objects
      .all()
      .filter(({ bucket }) => bucket === name)
      .map(objectUri);
  if (type !== "google_bigquery_dataset" || delete_contents_on_destroy) return [];
  return bigquery.tableNames().filter((table) => table.startsWith(`${project}.${dataset_id}.`));
}

/**
 * Notes all that a plan or a destroy would look at. The function that it returns names the first thing that has
 * changed since, so that a rehearsal which skips those two cannot miss what a task did to the infrastructure.
 */
export async function watchInfrastructure(
  cloud: LocalCloud,
  { reads }: DeployRequests,
  recorded: readonly RecordedResource[],
): Promise<() => Promise<string | undefined>> {
  const uploads = cloud.objects
    .all()
    .filter(({ uploader, name }) => uploader === DEPLOYER && !name.startsWith(DATA_FOLDER));
  const look = async (): Promise<Map<string, unknown>> =>
    new Map<string, unknown>([
      ...[...cloud.leftovers(), ...recorded.flatMap((resource) => inTheWayOfDestroy(cloud, resource))].map(
        (name) => [name, true] as const,
      ),
      ...(await answersTo(cloud, reads)),
      ...uploads.map(
        (one) => [objectUri(one), cloud.objects.buckets.get(one.bucket)?.objects.get(one.name)] as const,
      ),
    ]);
  const before = await look();
  return async () => {
    const after = await look();
    return [...before.keys(), ...after.keys()].find((name) => before.get(name) !== after.get(name));
  };
}
