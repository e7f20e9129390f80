import { randomBytes } from "node:crypto";
import type { TableData } from "../../data";
import type { JsonObject } from "../core/types";
import type { AccessEntry } from "./access-list";
import { alreadyExists, notFound } from "./errors";
import { checkLayout, type Layout, unexpiredRows } from "./layout";
import {
  canonicalLocation,
  checkDatasetId,
  checkLabels,
  checkTableId,
  datasetLabel,
  type DatasetName,
  tableLabel,
  type TableName,
} from "./names";

/** The fields of BigQuery's Dataset resource that a caller sets. */
export interface DatasetSettings extends JsonObject {
  readonly access: readonly AccessEntry[];
  readonly defaultTableExpirationMs?: string;
  readonly defaultPartitionExpirationMs?: string;
}

/** The fields of BigQuery's Table resource that a caller sets, apart from the schema. */
export interface TableSettings extends JsonObject, Layout {
  readonly expirationTime?: string;
  readonly view?: { readonly query?: string; readonly useLegacySql?: boolean };
}

interface Version {
  readonly etag: string;
  readonly creationTime: string;
  readonly lastModifiedTime: string;
}

export interface Dataset {
  readonly name: DatasetName;
  readonly location: string;
  readonly tables: Map<string, Table>;
  settings: DatasetSettings;
  version: Version;
}

export interface TableContent extends TableData {
  readonly settings: TableSettings;
  /** Their ids. They are reported by jobs, and filter nothing. */
  readonly rowAccessPolicies?: readonly string[];
}

/** Never changed: a write puts a new one in its place, which makes every write atomic. */
export interface Table extends TableContent {
  readonly name: TableName;
  readonly version: Version;
}

export function tableType({ settings }: TableContent): string {
  if (settings.view) return "VIEW";
  if (settings.materializedView) return "MATERIALIZED_VIEW";
  if (settings.snapshotDefinition) return "SNAPSHOT";
  return settings.externalDataConfiguration ? "EXTERNAL" : "TABLE";
}

/** A new table takes its dataset's expiry for partitions if that applies, and otherwise the one for tables. */
function withDefaultExpiry(settings: TableSettings, dataset: DatasetSettings): TableSettings {
  const { timePartitioning } = settings;
  const expirationMs = dataset.defaultPartitionExpirationMs;
  if (timePartitioning && expirationMs)
    return {
      ...settings,
      timePartitioning: { ...timePartitioning, expirationMs: timePartitioning.expirationMs ?? expirationMs },
    };
  const lifetime = Number(dataset.defaultTableExpirationMs);
  return lifetime && !settings.expirationTime
    ? { ...settings, expirationTime: String(Date.now() + lifetime) }
    : settings;
}

/** Every dataset and table, with its rows. It checks no permissions. */
export class Catalog {
  private readonly datasets = new Map<string, Dataset>();
  private lastTime = 0;

  /** Milliseconds since 1970, never the same twice, so that times put events in order. */
  now(): string {
    return String((this.lastTime = Math.max(this.lastTime + 1, Date.now())));
  }

  /** Notes every dataset and table, and gives a function that puts them back. No row is copied. */
  checkpoint(): () => void {
    const copyOf = (dataset: Dataset): Dataset => ({ ...dataset, tables: new Map(dataset.tables) });
    const noted = this.allDatasets().map(copyOf);
    return () => {
      this.datasets.clear();
      for (const dataset of noted) this.datasets.set(datasetLabel(dataset.name), copyOf(dataset));
    };
  }

  allDatasets(): Dataset[] {
    return [...this.datasets.values()];
  }

  findDataset(name: DatasetName): Dataset | undefined {
    return this.datasets.get(datasetLabel(name));
  }

  dataset(name: DatasetName): Dataset {
    const dataset = this.findDataset(name);
    if (!dataset) throw notFound(`Dataset ${datasetLabel(name)}`);
    return dataset;
  }

  createDataset({ projectId, datasetId }: DatasetName, location: string, settings: DatasetSettings): Dataset {
    const name = { projectId, datasetId };
    checkDatasetId(datasetId);
    checkLabels(settings.labels);
    if (this.findDataset(name)) throw alreadyExists(`Dataset ${datasetLabel(name)}`);
    const version = this.nextVersion();
    const dataset = { name, location: canonicalLocation(location), tables: new Map(), settings, version };
    this.datasets.set(datasetLabel(name), dataset);
    return dataset;
  }

  updateDataset(dataset: Dataset, settings: DatasetSettings): void {
    checkLabels(settings.labels);
    dataset.settings = settings;
    dataset.version = this.nextVersion(dataset.version);
  }

  deleteDataset(name: DatasetName): void {
    this.datasets.delete(datasetLabel(name));
  }

  tablesIn(dataset: Dataset): Table[] {
    return [...dataset.tables.values()].filter((table) => this.findTable(table.name));
  }

  allTables(): Table[] {
    return this.allDatasets().flatMap((dataset) => this.tablesIn(dataset));
  }

  findTable(name: TableName): Table | undefined {
    const table = this.findDataset(name)?.tables.get(name.tableId);
    const expiry = table?.settings.expirationTime;
    return expiry && Number(expiry) <= Date.now() ? undefined : table;
  }

  table(name: TableName): Table {
    this.dataset(name);
    const table = this.findTable(name);
    if (!table) throw notFound(`Table ${tableLabel(name)}`);
    return table;
  }

  /** Creates the table or replaces its content. */
  saveTable(name: TableName, { schema, rows, settings, rowAccessPolicies }: TableContent): Table {
    const dataset = this.dataset(name);
    checkTableId(name.tableId);
    checkLabels(settings.labels);
    checkLayout(settings, schema);
    const existing = this.findTable(name);
    const settled = existing ? settings : withDefaultExpiry(settings, dataset.settings);
    const version = this.nextVersion(existing?.version);
    const kept = unexpiredRows(settled, { schema, rows });
    const table = { name, schema, rows: kept, rowAccessPolicies, version, settings: settled };
    dataset.tables.set(name.tableId, table);
    return table;
  }

  deleteTable(name: TableName): void {
    this.findDataset(name)?.tables.delete(name.tableId);
  }

  private nextVersion(previous?: Version): Version {
    const now = this.now();
    const etag = randomBytes(16).toString("base64");
    return { etag, creationTime: previous?.creationTime ?? now, lastModifiedTime: now };
  }
}
