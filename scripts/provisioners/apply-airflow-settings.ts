import { commandLine } from "../../support/shell";
import { refuse, UserError } from "../../support/user-error";
import { fingerprint, idOf, type Setting, settingsOf } from "../airflow/settings";
import { SettingsClient } from "../airflow/settings-client";
import { GoogleClient } from "../google/client";
import { ComposerClient, type Environment } from "../google/composer";
import { OwnedSettings } from "./owned-settings";
import { deployStep } from "./step";

function idIsTaken({ key }: Setting, environment: Environment): string {
  const [, project = "", , region = "", , name = ""] = environment.name.split("/");
  const run = ["composer", "environments", "run", name, "--project", project, "--location", region];
  return (
    "Airflow has a connection of that id that the stack did not make, and it may hold a password. It was left as " +
    "it is. Use another id, or delete that connection in the Airflow UI or with: " +
    commandLine("gcloud", ...run, "connections", "delete", "--", key)
  );
}

export const command = deployStep("apply-airflow-settings", async (inputs) => {
  const google = await GoogleClient.fromEnvironment();
  const environment = await new ComposerClient(google, inputs.environment).get();
  const owned = await OwnedSettings.read(google, environment);
  const { fingerprints } = owned;

  const wanted = settingsOf(inputs);
  const changed = wanted.filter((setting) => !owned.isDeployed(setting));
  const removed = [...fingerprints.keys()].filter((id) => !wanted.some((setting) => idOf(setting) === id));
  if (changed.length + removed.length === 0) return;

  // A connection is ours only once Airflow has said that nobody else's has its id.
  const unclaimed = changed.filter((one) => one.kind === "connections" && !fingerprints.has(idOf(one)));
  const ours = changed.filter((setting) => !unclaimed.includes(setting));
  // Recorded first, so that whatever a killed deploy leaves behind is still known to be ours, and is redone.
  for (const id of [...ours.map(idOf), ...removed]) fingerprints.set(id, null);
  await owned.save();

  const client = new SettingsClient(google, environment);
  const problems: string[] = [];
  const attempt = (failure: string, work: () => Promise<void>): Promise<void> =>
    work().catch((error: unknown) => {
      if (!(error instanceof UserError)) throw error;
      problems.push(`${failure}: ${error.message}`);
    });
  const record = (settings: readonly Setting[], failures: ReadonlyMap<Setting, string>): void => {
    for (const [setting, cause] of failures) problems.push(`${idOf(setting)} was not set: ${cause}`);
    for (const setting of settings.filter((one) => !failures.has(one))) {
      fingerprints.set(idOf(setting), fingerprint(setting));
      console.log(`${idOf(setting)}: set`);
    }
  };
  const addConnections = async (): Promise<void> => {
    const taken = await client.addConnections(unclaimed);
    record(taken, new Map(taken.map((setting) => [setting, idIsTaken(setting, environment)])));
    const added = unclaimed.filter((setting) => !taken.includes(setting));
    for (const setting of added) fingerprints.set(idOf(setting), null);
    record(added, await client.readBack(added));
  };
  const deleteRemoved = async (): Promise<void> => {
    const gone = await client.removeByApi(removed);
    await Promise.all(
      removed.map((id) =>
        attempt(`${id} was not deleted`, async () => {
          if (!gone.has(id)) await client.removeByCommand(id);
          fingerprints.delete(id);
          console.log(`${id}: deleted`);
        }),
      ),
    );
  };
  const kinds = [...new Set(ours.map(({ kind }) => kind))].join(" and ");
  await Promise.all([
    // In turn, so that the second import knows which folder the command line sees.
    attempt(`The ${kinds} were not set`, async () => record(ours, await client.set(ours))).then(() =>
      attempt("The new connections were not set", addConnections),
    ),
    deleteRemoved(),
  ]);
  await owned.save();
  refuse(problems.length > 0 ? [...problems, "The next deploy tries these again."] : []);
});
