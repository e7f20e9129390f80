import path from "node:path";
import { stringify } from "yaml";
import { infrastructureOf } from "../../scripts/rehearse/restore/fingerprints";
import { type Files, folderWith, manifestsOf } from "../support/synth";

const BASE = {
  project: "acme-dev",
  dags: "dags",
  data: "data",
  variables: { a: "1" },
  buckets: { raw: { access: "read" } },
};

function infrastructure(changes: object = {}, files: Files = {}) {
  const config = stringify({ stacks: { dev: { ...BASE, ...changes } } });
  const folder = folderWith({ "c.yaml": config, "dags/a.py": "", "data/a.txt": "", ...files });
  const { dev } = manifestsOf(path.join(folder, "c.yaml"), { outdir: path.join(folder, "out") });
  return infrastructureOf(dev, folder);
}

const base = infrastructure();

test("the library's own stacks read no files", () => expect(base.readsFiles).toBe(false));

test.each<[string, object, Files]>([
  ["an edited DAG", {}, { "dags/a.py": "# edited" }],
  ["a new file whose name looks like a template", {}, { "dags/${b}%{c}.py": "" }],
  ["new and edited data", {}, { "data/a.txt": "1", "data/b/c.txt": "" }],
  ["other variables", { variables: { b: "${file(1)}" } }, {}],
  [
    "a pool and a connection",
    { pools: { p: { slots: 1 } }, connections: { c: { type: "http", host: "h" } } },
    {},
  ],
])("%s is no change of the infrastructure", (_, changes, files) => {
  expect(infrastructure(changes, files)).toEqual(base);
});

test.each<[string, object]>([
  ["a grant", { buckets: { raw: { access: "write" } } }],
  ["a role", { roles: ["roles/pubsub.viewer"] }],
  ["a package", { environment: { pypiPackages: { humanize: "==4.16.0" } } }],
  ["an environment variable", { environment: { envVariables: { A: "1" } } }],
  ["protection", { disposable: true }],
  ["the first file under data/", { data: undefined }],
])("%s is one", (_, changes) => {
  expect(infrastructure(changes).fingerprint).not.toBe(base.fingerprint);
});
