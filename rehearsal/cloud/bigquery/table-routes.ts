import { concatRows, parseRow, parseRows, parseSchema, type Schema } from "../../data";
import type { CloudContext } from "../context";
import { Unsupported } from "../core/errors";
import { mergePatch } from "../core/patches";
import type { ApiRequest, JsonObject } from "../core/types";
import { Caller } from "./caller";
import { type Catalog, type Table, type TableSettings, tableType } from "./catalog";
import type { SqlEngine } from "./engine/sql-engine";
import { alreadyExists, bigQueryError, invalid, refusingBadData } from "./errors";
import { runQuery } from "./jobs/query";
import { describeLayout } from "./layout";
import { requireTableName, tableLabel, type TableName } from "./names";
import { checkEtag, datasetIn, settable, tableIn } from "./requests";
import { checkSchemaPatch } from "./schema-changes";
import { logicalBytes, tableResource } from "./table-resource";
import { pageOfRows } from "./wire-rows";

interface TableBody extends JsonObject {
  readonly tableReference?: Partial<TableName>;
  readonly schema?: { readonly fields?: unknown };
}

function schemaIn({ schema }: TableBody): Schema | undefined {
  return schema?.fields ? refusingBadData(() => parseSchema(schema.fields)) : undefined;
}

function settingsFrom(body: TableBody, base: TableSettings): TableSettings {
  return mergePatch(base, { ...settable(body), schema: null });
}

function partitioning(settings: TableSettings): string {
  return describeLayout({ ...settings, clustering: undefined });
}

export function serveTables(cloud: CloudContext, catalog: Catalog, engine: SqlEngine): void {
  const api = cloud.router.api("bigquery", "v2");
  const callerOf = ({ principal }: ApiRequest<unknown>): Caller => new Caller(cloud, catalog, principal);
  const resource = (table: Table): JsonObject => tableResource(table, catalog.dataset(table.name).location);

  /** BigQuery checks a view's query when it is saved, and takes the view's columns from it. */
  const viewSchema = async (
    { principal }: ApiRequest<unknown>,
    name: TableName,
    { view }: TableSettings,
  ): Promise<Schema | undefined> => {
    if (!view) return undefined;
    const caller = new Caller(cloud, catalog, principal, catalog.dataset(name).location);
    const { result } = await runQuery({ caller, engine, projectId: name.projectId }, view, true);
    return result?.schema;
  };

  api.on<TableBody>("tables.insert", async (request) => {
    const { body } = request;
    const name = requireTableName({ ...body.tableReference, ...datasetIn(request) });
    callerOf(request).dataset(datasetIn(request), "tables.create");
    const settings = settingsFrom(body, {});
    const schema = (await viewSchema(request, name, settings)) ?? schemaIn(body) ?? [];
    if (catalog.findTable(name)) throw alreadyExists(`Table ${tableLabel(name)}`);
    return resource(catalog.saveTable(name, { schema, rows: [], settings }));
  });

  api.on("tables.get", (request) => resource(callerOf(request).table(tableIn(request), "tables.get")));

  api.on("tables.list", (request) => {
    const tables = catalog.tablesIn(callerOf(request).dataset(datasetIn(request), "tables.list"));
    const { items, nextPageToken } = cloud.paging.page(tables, ({ name }) => name.tableId, request.query);
    const summaries = items.map((table) => ({
      tableReference: table.name,
      type: tableType(table),
      labels: table.settings.labels,
      creationTime: table.version.creationTime,
      expirationTime: table.settings.expirationTime,
    }));
    return { kind: "bigquery#tableList", tables: summaries, totalItems: tables.length, nextPageToken };
  });

  for (const method of ["patch", "update"]) {
    api.on<TableBody>(`tables.${method}`, async (request) => {
      const { body } = request;
      const name = tableIn(request);
      const columnsOfView = await viewSchema(request, name, settingsFrom(body, {}));
      const table = callerOf(request).table(name, "tables.update");
      if (columnsOfView) callerOf(request).changeView(name);
      checkEtag(request, table.version.etag);
      const settings = settingsFrom(body, method === "patch" ? table.settings : {});
      if (partitioning(settings) !== partitioning(table.settings)) {
        throw invalid(
          "Cannot change partitioning spec for a partitioned table, or partition an existing table.",
        );
      }
      const schema = columnsOfView ?? schemaIn(body) ?? table.schema;
      if (!columnsOfView) {
        checkSchemaPatch(table.schema, schema, `Provided Schema does not match Table ${tableLabel(name)}.`);
      }
      const rows = schema === table.schema ? table.rows : parseRows(schema, table.rows);
      return resource(catalog.saveTable(name, { ...table, schema, rows, settings }));
    });
  }

  api.on("tables.delete", (request) => {
    catalog.deleteTable(callerOf(request).table(tableIn(request), "tables.delete").name);
  });

  api.on("tabledata.list", (request) => {
    const table = callerOf(request).table(tableIn(request), "tables.getData");
    if (table.settings.view) throw invalid("Cannot list a table of type VIEW.");
    if (request.query.get("selectedFields")) throw new Unsupported("selectedFields in tabledata.list");
    return { kind: "bigquery#tableDataList", ...pageOfRows(table, request.query, cloud.paging.limit) };
  });

  api.on<{ rows?: { json?: unknown }[] }>("tabledata.insertAll", (request) => {
    const table = callerOf(request).table(tableIn(request), "tables.updateData");
    const sent = request.body.rows ?? [];
    const rows = refusingBadData(() => sent.map(({ json }) => parseRow(table.schema, json)));
    const streamingBuffer = {
      estimatedRows: String(rows.length),
      estimatedBytes: String(logicalBytes(table.schema, rows)),
      oldestEntryTime: catalog.now(),
    };
    const settings = { ...table.settings, streamingBuffer };
    catalog.saveTable(table.name, { ...table, rows: concatRows([table.rows, rows]), settings });
    return { kind: "bigquery#tableDataInsertAllResponse" };
  });

  api.on("rowAccessPolicies.list", (request) => {
    const name = tableIn(request);
    // Clients ask this to learn whether they may, so a refusal is not logged as a missing grant.
    if (!callerOf(request).may(catalog.dataset(name), "rowAccessPolicies.list")) {
      const denied = "Permission bigquery.rowAccessPolicies.list denied";
      throw bigQueryError("accessDenied", `Access Denied: Table ${tableLabel(name)}: ${denied}`);
    }
    const rowAccessPolicies = catalog
      .table(name)
      .rowAccessPolicies?.map((policyId) => ({ rowAccessPolicyReference: { ...name, policyId } }));
    return { rowAccessPolicies };
  });

  api.on<{ rowAccessPolicyReference?: { policyId?: string } }>("rowAccessPolicies.insert", (request) => {
    const table = callerOf(request).table(tableIn(request), "rowAccessPolicies.create");
    const policyId = request.body.rowAccessPolicyReference?.policyId;
    if (!policyId) throw invalid("Required parameter is missing: policyId");
    catalog.saveTable(table.name, {
      ...table,
      rowAccessPolicies: [...(table.rowAccessPolicies ?? []), policyId],
    });
    return request.body;
  });
}
