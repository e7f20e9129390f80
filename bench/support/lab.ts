import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { parse, stringify } from "yaml";
import { PACKAGE_ROOT } from "../../support/package-root";
import type { LargeStackDag } from "./large-stack";

const THREE_TASKS = `from airflow.decorators import dag, task
from airflow.operators.bash import BashOperator


@dag(schedule=None)
def own():
    @task
    def extract():
        return [1, 2, 3]

    @task
    def total(numbers):
        return sum(numbers)

    total(extract()) >> BashOperator(task_id="report", bash_command="echo done")


own()
`;

/** The shipped lab, whose own files belong to the package, and a DAG of three tasks to edit. */
export function writeLabWithOwnDag(folder: string): { dagToEdit: LargeStackDag } {
  const config = parse(readFileSync(path.join(PACKAGE_ROOT, "composer-stack.yaml"), "utf8"));
  const { lab } = config.stacks;
  lab.pipelines.tableCopy.tables = path.join(PACKAGE_ROOT, lab.pipelines.tableCopy.tables);
  lab.dags = "dags";
  const file = path.join(folder, "dags/own.py");
  mkdirSync(path.dirname(file), { recursive: true });
  writeFileSync(file, THREE_TASKS);
  writeFileSync(path.join(folder, "composer-stack.yaml"), stringify(config));
  return { dagToEdit: { id: "own", file, tasks: 3 } };
}
