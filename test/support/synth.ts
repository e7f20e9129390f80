import { readFileSync } from "node:fs";
import path from "node:path";
import { stringify } from "yaml";
import { NO_SYNCED_FILES } from "../../support/synced-files";
import { buildApp } from "../../stacks/app";
import { loadConfig } from "../../stacks/config/load";
import { type Manifest, MANIFEST_FILE } from "../../support/manifest";
import { UserError } from "../../support/user-error";
import { readStacks } from "../../scripts/stack/stack";
import { type Files, folderWith, writeFiles } from "./files";

export { type Files, folderWith, writeFiles };

/** Reads what was synthesized into `outdir` for one stack. */
export function readStack(outdir: string, name: string) {
  const directory = path.join(outdir, "stacks", name);
  const json = JSON.parse(readFileSync(path.join(directory, "cdk.tf.json"), "utf8"));
  const resources = (type: string): any[] => Object.values(json.resource[type] ?? {});
  /** Replaces references to a bucket or an account by its name. */
  const named = (text: string) =>
    text.replace(/\$\{(\w+)\.([\w-]+)\.\w+\}/g, (whole, type, id) => {
      const target = json.resource[type]?.[id];
      return target?.name ?? target?.account_id ?? target?.secret_id ?? whole;
    });
  return {
    directory,
    json,
    manifest: JSON.parse(readFileSync(path.join(directory, MANIFEST_FILE), "utf8")) as Manifest,
    resources,
    environment: resources("google_composer_environment")[0],
    variables: resources("terraform_data").find((step) => step.triggers_replace?.variables)?.triggers_replace
      .variables,
    /** Each uploaded object's text, by name. */
    objects: Object.fromEntries(
      resources("google_storage_bucket_object")
        .filter(({ name }) => name !== NO_SYNCED_FILES)
        .map((object) => [
          object.name,
          object.content ?? readFileSync(path.join(directory, object.source), "utf8"),
        ]),
    ) as Record<string, string>,
    /** Every grant, as "ROLE on RESOURCE to MEMBER", sorted. */
    grants: Object.keys(json.resource)
      .filter((type) => /_iam_member$|_access$/.test(type))
      .flatMap(resources)
      .map((grant) => {
        const on =
          grant.bucket ?? grant.dataset_id ?? grant.secret_id ?? grant.crypto_key_id ?? grant.project;
        const to = (grant.member ?? grant.iam_member ?? grant.user_by_email).replace("serviceAccount:", "");
        return named(`${grant.role.replace("roles/", "")} on ${on} to ${to}`);
      })
      .sort(),
  };
}

/** Synthesizes a config file, and returns a reader of its stacks. */
export function synthFile(file: string, project?: string) {
  const outdir = path.join(folderWith(), "out");
  buildApp(loadConfig(file, { project: project ?? "" }), { outdir }).app.synth();
  return (name: string) => readStack(outdir, name);
}

/** Synthesizes a config file, and gives its stacks by name, as the commands see them. */
export function manifestsOf(file: string, { project = "", outdir = path.join(folderWith(), "out") } = {}) {
  buildApp(loadConfig(file, { project }), { outdir }).app.synth();
  return Object.fromEntries(readStacks(path.join(outdir, "stacks")).map((stack) => [stack.name, stack]));
}

/** Synthesizes a whole config, given as YAML or as data, beside `files`. */
export function synthConfig(config: string | object, files: Files = {}) {
  const yaml = typeof config === "string" ? config : stringify(config);
  return synthFile(path.join(folderWith({ ...files, "config.yaml": yaml }), "config.yaml"));
}

/** Synthesizes one stack, `dev`, in the project acme-dev. */
export function synthStack(stack: object = {}, files: Files = {}) {
  return synthConfig({ stacks: { dev: { project: "acme-dev", ...stack } } }, files)("dev");
}

/** The lines of the error that `act` must refuse with, without the temporary folder. */
export function problemsOf(act: () => unknown): string[] {
  try {
    act();
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return error.message.replace(/[^\s]*composer-stack-test-\w+\//g, "").split("\n");
  }
  throw new Error("It was accepted");
}
