import { DEPLOYER, type LocalCloud, type LoggedRequest } from "../../../rehearsal/cloud";

// A local cloud is restored by sending it a deploy's requests again, so no service has to save anything.

export type SavedRequest = Pick<LoggedRequest, "method" | "verb" | "body"> & { readonly url: string };

/** Objects are saved as they are, and Airflow's settings are pushed afresh. */
const NEVER_REPEATED = /^storage\.objects\.|AirflowCommand$|\.operations\./;
const READS_RESOURCE = /\.(get|getIamPolicy)$/;
/** These change as tasks write rows, and no plan looks at them. */
const VOLATILE_FIELD = /^(etag|lastModifiedTime|num[A-Z]\w+)$/;

export interface DeployRequests {
  /** Those that changed something, in order. */
  readonly writes: readonly SavedRequest[];
  /** One for each resource that was looked at. */
  readonly reads: readonly SavedRequest[];
}

export function deployRequestsIn(log: readonly LoggedRequest[]): DeployRequests {
  const requests = log
    .filter(
      ({ principal, status, method }) =>
        principal === DEPLOYER && status < 300 && !NEVER_REPEATED.test(method),
    )
    .flatMap(({ method, verb, sentUrl: url, body }) => (url ? { method, verb, url, body } : []));
  const reads = requests.filter(({ method }) => READS_RESOURCE.test(method));
  return {
    writes: requests.filter(({ verb, method }) => verb !== "GET" && !READS_RESOURCE.test(method)),
    reads: [...new Map(reads.map((read) => [read.url, read])).values()],
  };
}

async function send(
  cloud: LocalCloud,
  { verb, url, body }: SavedRequest,
): Promise<{ status: number; text: string }> {
  const headers = { authorization: `Bearer ${cloud.credentials.issueToken()}` };
  const response = await fetch(cloud.url + url, { method: verb, headers, body });
  return { status: response.status, text: await response.text() };
}

/** Resolves, once any operation that it starts has ended, to whether it was accepted. */
export async function repeat(cloud: LocalCloud, write: SavedRequest): Promise<boolean> {
  const { status } = await send(cloud, write);
  await cloud.operations.settled();
  return status < 300;
}

/** Those of the reads that find their resource. */
export async function answered(cloud: LocalCloud, reads: readonly SavedRequest[]): Promise<SavedRequest[]> {
  const replies = await Promise.all(reads.map((read) => send(cloud, read)));
  return reads.filter((_, index) => replies[index]?.status === 200);
}

/** The cloud's answer to each read, by its URL. */
export async function answersTo(
  cloud: LocalCloud,
  reads: readonly SavedRequest[],
): Promise<Map<string, string>> {
  const answer = async (read: SavedRequest): Promise<[string, string]> => {
    const { status, text } = await send(cloud, read);
    const lasting: unknown = JSON.parse(text, (key, value) => (VOLATILE_FIELD.test(key) ? undefined : value));
    return [read.url.replace(/\?.*/, ""), `${status} ${JSON.stringify(lasting)}`];
  };
  return new Map(await Promise.all(reads.map(answer)));
}
