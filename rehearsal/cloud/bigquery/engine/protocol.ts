import type { JsonObject } from "../../core/types";
import type { TableName } from "../names";
import type { WireRow } from "../wire-rows";

/** What bridge.py answers. */

export interface EngineTable {
  readonly resource: JsonObject & { readonly schema: { readonly fields: JsonObject[] } };
  readonly rows: readonly WireRow[];
}

export interface Read {
  readonly table: TableName;
  readonly throughView?: TableName | null;
}

export interface Write {
  readonly table: TableName;
  readonly action: "dml" | "create" | "alter" | "drop";
  /** False if the statement failed, was skipped or was a dry run. */
  readonly ran: boolean;
  /** The table when the job ended, if it exists. */
  readonly after?: EngineTable | null;
}

export interface EngineReply {
  readonly error?: { readonly reason: string; readonly message: string };
  readonly result?: EngineTable;
  readonly statistics?: JsonObject;
  readonly reads: readonly Read[];
  readonly writes: readonly Write[];
  /** Whether the query changed what only the engine holds: routines, models, and policies made in SQL. */
  readonly changedRoutines: boolean;
}
