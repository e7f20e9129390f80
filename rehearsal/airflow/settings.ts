import { randomBytes } from "node:crypto";
import path from "node:path";
import { PACKAGE_ROOT } from "../../support/package-root";
import type { AirflowInstall, AirflowMajor } from "../tools";

export const PYTHON_FOLDER: string = path.join(PACKAGE_ROOT, "rehearsal/airflow/python");

/** Airflow's options, keyed `section-key` as Composer's overrides are. */
export type AirflowOptions = Readonly<Record<string, string>>;

/** Where Composer's defaults differ from Airflow's in what a DAG does. The stack's overrides win over these. */
const COMPOSER_DEFAULTS: AirflowOptions = {
  "core-dags_are_paused_at_creation": "False",
  "core-default_task_retries": "2",
};

/** The task slots of a Small environment's worker. */
const TASK_SLOTS = 6;

/** What one machine and a short life call for. These win over the stack's overrides. */
const LOCAL_OPTIONS: AirflowOptions = {
  "core-executor": "LocalExecutor",
  "core-parallelism": String(TASK_SLOTS),
  "core-load_examples": "False",
  // All zeros: the database holds stand-in values only, and with no key every command prints a warning.
  "core-fernet_key": Buffer.alloc(32).toString("base64"),
  // The default asks a name server.
  "core-hostname_callable": "socket.gethostname",
  "core-min_serialized_dag_update_interval": "0",
  "core-min_serialized_dag_fetch_interval": "1",
  "database-check_migrations": "False",
  "logging-colored_console_log": "False",
  // A run that a schedule started would race the seeds and the run that is checked.
  "scheduler-use_job_schedule": "False",
  // It is woken when a task or a run changes its state.
  "scheduler-scheduler_idle_sleep_time": "1",
};

const LOCAL_OPTIONS_BY_VERSION: Readonly<Record<AirflowMajor, AirflowOptions>> = {
  2: {
    "api-auth_backends": "airflow.api.auth.backend.session",
    "fab-update_fab_perms": "False",
    "scheduler-standalone_dag_processor": "True",
    "scheduler-parsing_processes": "4",
    "scheduler-dag_dir_list_interval": "1",
    // SQLite has no row locks to keep a finishing task's own scheduling apart from the scheduler's.
    "scheduler-schedule_after_task_execution": "False",
    "webserver-config_file": path.join(PYTHON_FOLDER, "webserver_config.py"),
    "webserver-warn_deployment_exposure": "False",
  },
  3: {
    "core-simple_auth_manager_all_admins": "True",
    "dag_processor-refresh_interval": "1",
    "dag_processor-bundle_refresh_check_interval": "1",
    "workers-execution_api_timeout": "60",
  },
};

/** Airflow 3 would read logs by the template in its database, and a rehearsal names a failed task's log by that too. */
const IGNORED_OVERRIDE = /^\w+-log_filename_template$/;

export function optionsAsVariables(options: AirflowOptions): Record<string, string> {
  return Object.fromEntries(
    Object.entries(options).map(([key, value]) => [
      `AIRFLOW__${key.replace("-", "__").toUpperCase()}`,
      value,
    ]),
  );
}

export interface AirflowFolders {
  /** AIRFLOW_HOME, which holds the database. */
  readonly home: string;
  /** What /home/airflow/gcs leads to. */
  readonly gcs: string;
}

/** The whole environment of a local Airflow's processes, with nothing of the user's but PATH and TMPDIR. */
export function airflowVariables(
  install: AirflowInstall,
  { home, gcs }: AirflowFolders,
  overrides: AirflowOptions = {},
): Record<string, string> {
  const secret = randomBytes(64).toString("hex");
  return {
    PATH: [install.binDir, process.env.PATH].join(path.delimiter),
    ...(process.env.TMPDIR && { TMPDIR: process.env.TMPDIR }),
    HOME: home,
    AIRFLOW_HOME: home,
    DAGS_FOLDER: path.join(gcs, "dags"),
    LOCAL_AIRFLOW_GCS_FOLDER: gcs,
    PYTHONPATH: PYTHON_FOLDER,
    PYTHONUNBUFFERED: "1",
    PYTHONUTF8: "1",
    // macOS otherwise aborts a forked process that uses a system framework.
    OBJC_DISABLE_INITIALIZE_FORK_SAFETY: "YES",
    // Airflow 2 pairs SQLite with one task at a time; a write-ahead log and a long lock timeout lift that.
    _AIRFLOW__SKIP_DATABASE_EXECUTOR_COMPATIBILITY_CHECK: "1",
    ...optionsAsVariables({
      ...COMPOSER_DEFAULTS,
      ...Object.fromEntries(Object.entries(overrides).filter(([key]) => !IGNORED_OVERRIDE.test(key))),
      ...LOCAL_OPTIONS,
      ...LOCAL_OPTIONS_BY_VERSION[install.major],
      "core-dags_folder": path.join(gcs, "dags"),
      "core-plugins_folder": path.join(gcs, "plugins"),
      "database-sql_alchemy_conn": `sqlite:///${path.join(home, "airflow.db")}?timeout=60`,
      ...(install.major === 2
        ? { "webserver-secret_key": secret }
        : { "api-secret_key": secret, "api_auth-jwt_secret": secret }),
    }),
  };
}
