import type { JsonObject } from "../../core/types";
import type { TableName } from "../names";
import type { WireRow } from "../wire-rows";

/**
 * A request to bridge.py is a line of JSON. The rows of each table to add follow it, as lines that each hold
 * a JSON array, and then an empty line. The rows of the reply come in such arrays too, ahead of the reply itself.
 */

export interface EngineTable {
  readonly resource: JsonObject & { readonly schema: { readonly fields: JsonObject[] } };
  /** Which of the arrays ahead of the reply hold its rows. */
  readonly blocks: readonly number[];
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
  /** Not sent, but made from the arrays. */
  readonly rowsOf: (table: EngineTable) => Iterable<WireRow>;
  readonly error?: { readonly reason: string; readonly message: string };
  readonly result?: EngineTable;
  readonly statistics?: JsonObject;
  readonly reads: readonly Read[];
  readonly writes: readonly Write[];
  /** Whether the query changed what only the engine holds: routines, models, and policies made in SQL. */
  readonly changedRoutines: boolean;
}
