import path from "node:path";
import { importProblems } from "../../rehearsal/airflow";
import { inspectStackDags } from "../../scripts/rehearse/stack-airflow";
import { folderWith, manifestsOf } from "../support/synth";

const HEADER = "from airflow.providers.common.compat.sdk import DAG, Variable\n";
const folder = folderWith({
  "config.yaml": `
defaults: { dags: dags, variables: { team: data } }
stacks:
  two: { project: acme-two }
  three: { project: acme-three, environment: { imageVersion: composer-3-airflow-3 } }`,
  "dags/a.py": `${HEADER}dag = DAG("twice")\n\ndef later():\n    Variable.get("needed"), Variable.get("spare", None)`,
  "dags/b.py": `${HEADER}dag = DAG("twice")\nother = DAG(Variable.get("team"))`,
  "dags/old.py": `${HEADER}dag = DAG("old", schedule_interval=None)`,
  "dags/mail.py": `${HEADER}import smtplib\nsmtplib.SMTP("mail.invalid")`,
  "dags/sql/q.sql": "SELECT var.value.column\nFROM {{ var.value.source }} {{ var.json.get('limit', 1) }}",
});
const stacks = manifestsOf(path.join(folder, "config.yaml"));

test.each([
  ["two", ["dags/mail.py"]],
  ["three", ["dags/mail.py", "dags/old.py"]],
])(
  "Airflow %s reports what does not import, repeated ids and the variables that are needed",
  async (name, broken) => {
    const { report } = await inspectStackDags(stacks[name]);
    expect(report.importErrors.map(({ file }) => file)).toEqual(broken);
    expect(report.importErrors[0].message).toContain(
      "A rehearsal reaches no outside host, such as mail.invalid",
    );
    expect(report.dags).toContainEqual({ id: "data", file: "dags/b.py" });
    expect(importProblems(report)).toContain(
      "The DAG id twice is defined in dags/a.py and in dags/b.py; keep one.",
    );
    expect(report.variablesUsed).toEqual([
      { key: "needed", file: "dags/a.py", line: 5 },
      { key: "team", file: "dags/b.py", line: 3 },
      { key: "source", file: "dags/sql/q.sql", line: 2 },
    ]);
  },
);
