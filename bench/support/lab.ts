import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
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

/** The shipped lab, with a copy of its DAG file that can be edited. Gives that file's path. */
export function writeLab(folder: string, major: 2 | 3 = 2, more: object = {}): string {
  const config = parse(readFileSync(path.join(PACKAGE_ROOT, "composer-stack.yaml"), "utf8"));
  const { environment, pipelines } = Object.assign(config.stacks.lab, more);
  const dagFile = path.join(folder, "copy.py");
  environment.imageVersion = `composer-3-airflow-${major}`;
  Object.assign(pipelines.tableCopy, {
    dagFile,
    tables: path.join(PACKAGE_ROOT, pipelines.tableCopy.tables),
  });
  mkdirSync(folder, { recursive: true });
  copyFileSync(path.join(PACKAGE_ROOT, "dags/bq_copy_across_locations.py"), dagFile);
  writeFileSync(path.join(folder, "composer-stack.yaml"), stringify(config));
  return dagFile;
}

/** The same, and a DAG of three tasks beside it. */
export function writeLabWithOwnDag(folder: string): { dagToEdit: LargeStackDag } {
  writeLab(folder, 2, { dags: "dags" });
  const file = path.join(folder, "dags/own.py");
  mkdirSync(path.dirname(file));
  writeFileSync(file, THREE_TASKS);
  return { dagToEdit: { id: "own", file, tasks: 3 } };
}
