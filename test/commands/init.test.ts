import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import path from "node:path";
import { CLI_FILE } from "../../support/package-root";
import { folderWith, synthConfig } from "../support/synth";

const SOURCE = "git+https://example.com/composer-stack.git#v1";

function init(cwd: string, args = ["--from", SOURCE]) {
  return spawnSync("node", [CLI_FILE, "init", ...args], { cwd, encoding: "utf8" });
}

const read = (folder: string, name: string) => readFileSync(path.join(folder, name), "utf8");

test("the config's commented keys make a valid set-up for CI", () => {
  const parent = folderWith();
  expect(init(parent, ["new project", "--from", SOURCE]).status).toBe(0);
  const folder = path.join(parent, "new project");
  const config = read(folder, "composer-stack.yaml").replace(
    /^( *)# ( *(state|project|bootstrap|bucket|repository):)/gm,
    "$1$2",
  );
  const stack = synthConfig(config, { "dags/hello.py": read(folder, "dags/hello.py") });
  expect(Object.keys(stack("dev").objects)).toEqual(["dags/hello.py"]);
  expect(stack("bootstrap").grants).toContain("composer.editor on my-dev-project to ci-apply-dev");
  expect(JSON.parse(read(folder, "package.json")).dependencies["composer-stack"]).toBe(SOURCE);
});

test("it overwrites no file and no value in package.json, and a second run changes nothing", () => {
  const mine = {
    name: "mine",
    scripts: { test: "jest" },
    devDependencies: { "composer-stack": "file:x.tgz", constructs: "10.4.2" },
  };
  const folder = folderWith({
    "package.json": `\uFEFF${JSON.stringify(mine)}`,
    "dags/hello.py": "mine",
    "README.md": "",
  });
  expect(init(folder).stdout).toContain("kept  dags/hello.py");
  expect([read(folder, "dags/hello.py"), read(folder, "README.md")]).toEqual(["mine", ""]);
  const manifest = read(folder, "package.json");
  expect(JSON.parse(manifest)).toMatchObject({
    ...mine,
    overrides: { "@cdktf/node-pty-prebuilt-multiarch": expect.any(String) },
  });
  expect(Object.keys(JSON.parse(manifest).dependencies)).toEqual([
    "@cdktf/provider-google",
    "cdktf",
    "cdktf-cli",
  ]);

  expect(init(folder).stdout).not.toMatch(/wrote|added/);
  expect(read(folder, "package.json")).toBe(manifest);
});

test("a tarball that was installed from outside the project is copied in, for other clones", () => {
  const dependencies = { "composer-stack": "file:../downloads/ours.tgz" };
  const parent = folderWith({
    "downloads/ours.tgz": "packed",
    "project/package.json": JSON.stringify({ dependencies }),
  });
  const folder = path.join(parent, "project");
  expect(init(folder, []).status).toBe(0);
  expect(JSON.parse(read(folder, "package.json")).dependencies["composer-stack"]).toBe(
    "file:vendor/ours.tgz",
  );
  expect(read(folder, "vendor/ours.tgz")).toBe("packed");
});

test("a postinstall script that is there is kept, and init says what to add to it", () => {
  const folder = folderWith({ "package.json": '{ "scripts": { "postinstall": "husky" } }' });
  expect(init(folder).stdout).toMatch(/end its "postinstall" script with: && node .*link-cdktf.js/);
  expect(JSON.parse(read(folder, "package.json")).scripts.postinstall).toBe("husky");
});

test("a .gitignore that is there gains the lines that keep state out, and a foreign cdktf.json is pointed out", () => {
  const folder = folderWith({ ".gitignore": "mine", "cdktf.json": '{ "app": "npx ts-node main.ts" }' });
  expect(init(folder).stdout).toMatch(/kept {2}cdktf.json.*set its "app" to ".*synth.js"/);
  spawnSync("git", ["init"], { cwd: folder });
  const files = ["mine", ".composer-stack/state/a/dev.tfstate", "cdktf.out/manifest.json"];
  const ignored = spawnSync("git", ["check-ignore", ...files], { cwd: folder, encoding: "utf8" });
  expect(ignored.stdout.trim().split("\n")).toEqual(files);
});

test.each<[string, Record<string, string>, string[], RegExp]>([
  ["a source that npm would look up in a registry", {}, ["--from", "latest"], /Give a git URL/],
  ["a broken package.json", { "package.json": "[" }, [], /is not a valid package.json/],
  ["a file in the folder's place", { taken: "" }, ["taken"], /Cannot start a project in taken/],
])("%s is refused in one line, and nothing is written", (_, files, args, message) => {
  const folder = folderWith(files);
  const { status, stderr } = init(folder, args);
  expect(status).toBe(1);
  expect(stderr.trim().split("\n")).toEqual([expect.stringMatching(message)]);
  expect(readdirSync(folder)).toEqual(Object.keys(files));
});
