import { startTestCloud, type TestCloud } from "../support/cloud";
import { environmentForSettings, syntheticSettings } from "../support/settings-step";

let cloud: TestCloud;
beforeAll(async () => (cloud = await startTestCloud()));
afterAll(() => cloud.stop());

test.each([2, 3])(
  "on Airflow %i, settings that leave the config are deleted with no command",
  async (major) => {
    const { airflow, apply } = await environmentForSettings(cloud, major);
    airflow.variables.set("by_hand", "mine");
    const connections = { crm: { conn_type: "http" } };
    expect(await apply({ ...syntheticSettings(80, 1), connections })).toMatchObject({
      exitCode: 0,
      commands: 3,
    });

    airflow.variables.delete("setting_7");
    const removal = await apply(syntheticSettings(0, 1));
    expect(removal).toMatchObject({ exitCode: 0, commands: 0, restCalls: major === 3 ? 3 : 86 });
    expect([...airflow.variables.keys(), ...airflow.pools.keys(), ...airflow.connections.keys()]).toEqual([
      "by_hand",
    ]);
  },
);

test("without the REST API, three variables are read back, and it says so", async () => {
  const { apply } = await environmentForSettings(cloud, 2);
  const { exitCode, commands, output } = await apply(syntheticSettings(80, 1), { shutOut: true });
  expect([exitCode, commands]).toEqual([0, 6]);
  expect(output).toContain("could not be asked for 80 variables, so 3 of them were read back");
});

test("if one of the three was altered, the rest are read back too", async () => {
  const { airflow, apply } = await environmentForSettings(cloud, 2);
  jest.spyOn(airflow.variables, "set").mockImplementation((key, value) => {
    return Map.prototype.set.call(airflow.variables, key, "be".includes(key) ? "altered" : value);
  });
  const variables = { a: "1", b: "2", c: "3", d: "4", e: "5" };
  const { exitCode, output } = await apply({ variables, pools: {} }, { shutOut: true });
  expect([exitCode, output.match(/\w+(?= was not set)/g)]).toEqual([1, ["b", "e"]]);
});

test("if the import does not report them all as stored, each is read back", async () => {
  const { airflow, apply } = await environmentForSettings(cloud, 2);
  airflow.variables.set("a", "1").set("b", "2").set("c", "3");
  const output = "3 of 4 variables successfully updated.\n";
  jest.spyOn(airflow, "runCommand").mockResolvedValueOnce({ exitCode: 0, output });
  const result = await apply({ variables: { a: "1", b: "2", c: "3", d: "4" }, pools: {} }, { shutOut: true });
  expect([result.exitCode, result.output.match(/\w+(?= was not set)/g)]).toEqual([1, ["d"]]);
});
