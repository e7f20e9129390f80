import path from "node:path";
import { affectedFiles, importProblems } from "../../rehearsal/airflow";
import { inspectStackDags } from "../../scripts/rehearse/stack-airflow";
import { zipOf } from "../support/zip";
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
  "dags/changes.py": `${HEADER}import os, shared\nos.environ["SEEN"] = shared.SEEN = "1"\ndag = DAG("changes")`,
  "dags/clean.py": `${HEADER}import os, shared\ndag = DAG(os.environ.get("SEEN", "clean") + shared.SEEN)`,
  "dags/shared.py": 'SEEN = ""',
  "dags/exits.py": `${HEADER}import os\nos._exit(3)`,
  "dags/optional.py": `${HEADER}try:\n    import overrides\nexcept ImportError:\n    dag = DAG("optional")`,
  "dags/outside.py": `${HEADER}import os\ndag = DAG(f"outside_{os.path.exists('/no/such/file')}")`,
  "dags/cloud.py": `${HEADER}import os, requests\nrequests.get(os.environ["COMPOSER_STACK_LOCAL_CLOUD"])`,
  "dags/on_path.py": `${HEADER}import sys\nsys.path.insert(0, "/home/airflow/gcs/dags/lib")\nfrom mailbox import ID\ndag = DAG(ID)`,
  "dags/lib/mailbox.py": 'ID = "on_path"',
  "dags/templated.py": `${HEADER}from airflow.providers.standard.operators.bash import BashOperator
with DAG("templated", template_searchpath="/home/airflow/gcs/dags/scripts"):
    BashOperator(task_id="run", bash_command="true", env={"NESTED": "outer.sh"})`,
  "dags/scripts/outer.sh": '{% include "inner.sh" %}',
  "dags/scripts/inner.sh": "true",
  "dags/packed.zip": zipOf({ "packed.py": `${HEADER}dag = DAG("packed")` }),
  "dags/.airflowignore": "drafts",
  "dags/drafts/draft.py": `${HEADER}1 / 0`,
  "dags/sql/q.sql": "SELECT var.value.column\nFROM {{ var.value.source }} {{ var.json.get('limit', 1) }}",
});
const stacks = manifestsOf(path.join(folder, "config.yaml"));

test.each([
  ["two", ["dags/exits.py", "dags/mail.py"]],
  ["three", ["dags/exits.py", "dags/mail.py", "dags/old.py"]],
])(
  "Airflow %s reports what does not import, repeated ids, the variables that are needed and each file's inputs",
  async (name, broken) => {
    const { report } = await inspectStackDags(stacks[name]);
    expect(report.importErrors.map(({ file }) => file)).toEqual(broken);
    expect(report.importErrors[0].message).toBe("Its import ended the process, with exit code 3.");
    expect(report.importErrors[1].message).toContain(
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
    expect(report.dags).toContainEqual({ id: "clean", file: "dags/clean.py" });
    expect(report.dags).toContainEqual({ id: "packed", file: "dags/packed.zip" });
    expect(report.untracked).toEqual({
      "dags/cloud.py": "uses the network",
      "dags/outside.py": "uses a file outside the bucket",
    });

    const affectedBy = (changed: string) => affectedFiles(report, [changed]);
    expect(affectedBy("dags/a.py")).toEqual(["dags/a.py"]);
    expect(affectedBy("dags/shared.py")).toEqual(["dags/changes.py", "dags/clean.py", "dags/shared.py"]);
    expect(affectedBy("dags/overrides/__init__.py")).toContain("dags/optional.py");
    expect(affectedBy("dags/scripts/inner.sh")).toEqual(["dags/templated.py"]);
    expect(affectedBy("dags/lib/mailbox.py")).toContain("dags/on_path.py");
    expect(affectedBy("dags/sql/q.sql")).toEqual([]);
    for (const changed of ["dags/.airflowignore", "plugins/new.py"])
      expect(affectedBy(changed)).toEqual(expect.arrayContaining(["dags/a.py", "dags/drafts/draft.py"]));
  },
);
