import { DEPLOYER, type LocalCloud } from "../../rehearsal/cloud";
import type { StoredObject } from "../../rehearsal/cloud/storage/object-store";
import { objectUri } from "../rehearse/contents";
import type { Stack } from "../stack/stack";

/** The tables and objects of a local cloud at one moment. What a deploy or a push has uploaded since is left alone. */
export class Checkpoint {
  private readonly restoreTables: () => Promise<void>;
  private readonly buckets: ReadonlySet<string>;
  private readonly objects: ReadonlyMap<string, StoredObject>;

  constructor(
    private readonly cloud: LocalCloud,
    stack: Stack,
  ) {
    const { bigquery, objects } = cloud;
    const files = new Set(stack.files.filter(({ isDeferred }) => !isDeferred).map(objectUri));
    this.restoreTables = bigquery.checkpoint();
    this.buckets = new Set(objects.buckets.keys());
    this.objects = new Map(
      objects
        .all()
        .filter((object) => object.uploader !== DEPLOYER || !files.has(objectUri(object)))
        .map((object) => [objectUri(object), { ...object, ...objects.duplicate(object) }]),
    );
  }

  async restore(): Promise<void> {
    const { objects } = this.cloud;
    await this.restoreTables();
    for (const object of objects.all()) {
      const { generation, metageneration } = this.objects.get(objectUri(object)) ?? {};
      const isUnchanged = object.generation === generation && object.metageneration === metageneration;
      if (!isUnchanged && object.uploader !== DEPLOYER) objects.delete(object.bucket, object.name);
    }
    for (const name of objects.buckets.keys()) if (!this.buckets.has(name)) objects.buckets.delete(name);
    for (const object of this.objects.values()) {
      if (objects.buckets.get(object.bucket)?.objects.has(object.name) === false)
        objects.place({ ...object, ...objects.duplicate(object) });
    }
  }

  /** Frees its copies. */
  discard(): void {
    for (const object of this.objects.values()) this.cloud.objects.discard(object);
  }
}
