import { readFileSync } from "node:fs";
import path from "node:path";
import { roleHolds } from "../../rehearsal/cloud/iam/roles";
import { PACKAGE_ROOT } from "../../support/package-root";
import { folderWith, manifestsOf } from "../support/synth";

/** All that a deployer may have to do, by purpose. */
function deployerTasks() {
  const key = "projects/acme-keys/locations/us/keyRings/r/cryptoKeys/k";
  const dev = { environment: { bucket: "theirs" }, datasets: { d: { location: "US", encryptionKey: key } } };
  const folder = folderWith({
    "config.yaml": JSON.stringify({ stacks: { dev: { project: "acme-dev", ...dev } } }),
  });
  const { kinds, deployerNeeds } = manifestsOf(path.join(folder, "config.yaml")).dev;
  const ofKinds = Object.values(kinds).flatMap(({ deployer, grants }) => [deployer, grants?.deployer]);
  return [
    ...new Map(
      [...ofKinds, ...deployerNeeds].flatMap((task) => (task ? [[task.purpose, task] as const] : [])),
    ),
  ];
}

test.each(deployerTasks())("the roles for %s hold its permissions, and the manual lists them", (_, task) => {
  const { purpose, applyRoles, planRoles, permissions } = task;
  expect(permissions.filter((permission) => !applyRoles.some((role) => roleHolds(role, permission)))).toEqual(
    [],
  );
  const manual = readFileSync(path.join(PACKAGE_ROOT, "docs/deployer.md"), "utf8").split("\n");
  const cells =
    manual.find((line) => line.split("|")[1]?.trim().toLowerCase() === purpose.toLowerCase())?.split("|") ??
    [];
  const roles = (cell = "") => [...cell.matchAll(/`(.*?)`/g)].map(([, role]) => `roles/${role}`);
  expect([roles(cells[3]), roles(cells[4])]).toEqual([applyRoles, planRoles]);
});
