import {
  type BucketFile,
  type CacheOptions,
  type Inspection,
  inspectDagFiles,
  type LaunchSpec,
} from "../../rehearsal/airflow";
import { airflowMajor } from "../../support/airflow-version";
import { isKnown } from "../../support/manifest";
import { environmentFiles, environmentOf, type Stack } from "../stack/stack";
import { localPackages } from "./own-index";

/** Stands for a value that only Terraform will know. */
const NOT_YET_KNOWN = "known-after-deploy";

/** How the stack's Airflow will be started, as far as that is known before a deploy. */
export function launchSpecOf(stack: Stack): LaunchSpec {
  const { project, region, name, account, ...environment } = environmentOf(stack);
  return {
    project,
    location: region,
    environmentName: name,
    airflowMajor: airflowMajor(environment.imageVersion),
    bucket: environment.bucket,
    // The default account's address holds the project's number.
    serviceAccount: isKnown(account) ? account : "compute@example.com",
    envVariables: environment.envVariables,
    airflowConfigOverrides: environment.airflowConfig,
    pypiPackages: localPackages(stack),
  };
}

/** What a deployed Airflow would have besides what the stack declares. */
export interface StandIns {
  readonly files?: readonly BucketFile[];
  /** By the secret's id. */
  readonly secrets?: ReadonlyMap<string, string>;
}

/** Imports the DAG files that the stack would upload, in the stack's Airflow, with no deploy. */
export function inspectStackDags(
  stack: Stack,
  standIns: StandIns = {},
  cache?: CacheOptions,
): Promise<Inspection> {
  const uploads = [...environmentFiles(stack).values()].map(({ name, file, text = "" }) =>
    file ? { name, source: file } : { name, content: text },
  );
  const { variables, connections } = environmentOf(stack);
  const secrets = (ofKind: string, empty: string): [string, string][] =>
    stack.secrets
      .filter(({ kind }) => kind === ofKind)
      .map(({ key, secretId }) => [key, standIns.secrets?.get(secretId) ?? empty]);
  const unknownConnection = { conn_type: "generic", host: NOT_YET_KNOWN };
  return inspectDagFiles(
    launchSpecOf(stack),
    [...uploads, ...(standIns.files ?? [])],
    {
      variables: Object.fromEntries([
        ...variables.map(({ key, value = NOT_YET_KNOWN }) => [key, value] as const),
        ...secrets("variable", ""),
      ]),
      connections: Object.fromEntries([
        ...connections.map(({ id, value = unknownConnection }) => [id, JSON.stringify(value)] as const),
        ...secrets("connection", JSON.stringify(unknownConnection)),
      ]),
    },
    cache,
  );
}
