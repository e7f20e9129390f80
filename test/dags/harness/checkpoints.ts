import { CONTROL_PATH } from "../../../rehearsal/cloud/core/server";
import type { Handler } from "../../../rehearsal/cloud/core/types";
import type { TestCloud } from "../../support/cloud";

/** Gives a function that puts BigQuery back as it is now, and deletes the objects that have been added since. */
function checkpoint({ bigquery, objects }: TestCloud): () => Promise<void> {
  const kept = new Set(objects.all().map(({ bucket, name }) => `${bucket}/${name}`));
  const restoreBigQuery = bigquery.checkpoint();
  return async () => {
    await restoreBigQuery();
    for (const { bucket, name } of objects.all())
      if (!kept.has(`${bucket}/${name}`)) objects.delete(bucket, name);
  };
}

/** Offers checkpoints to cloud.py, beside the cloud's own controls. */
export function serveCheckpoints(cloud: TestCloud): void {
  const restores: (() => Promise<void>)[] = [];
  const onPost = (path: string, handler: Handler) =>
    cloud.router.plain(
      { id: "control", verb: "POST", path: new RegExp(`^${CONTROL_PATH}${path}$`) },
      handler,
    );
  onPost("checkpoints", () => ({ id: restores.push(checkpoint(cloud)) - 1 }));
  onPost("checkpoints/(?<id>\\d+)/restore", async ({ param }) => {
    await restores[Number(param("id"))]!();
    return {};
  });
}
