export { affectedFiles, type DagReport, importProblems, mergeReports } from "./dag-report";
export { AIRFLOW_API_METHOD, signInUrl } from "./front-door";
export { createAirflowHome, ensureDatabaseTemplate } from "./home";
export { LocalAirflowHost } from "./host";
export { type BucketFile, type CacheOptions, type Inspection, inspectDagFiles } from "./inspection";
export type { LaunchSpec, LocalAirflow } from "./local-airflow";
export { type AirflowFolders, airflowVariables } from "./settings";
export { type DownloadProxy, startDownloadProxy } from "./downloads";
