import { testDags } from "./harness/suite";
import { TABLE_COPY } from "./table_copy/suite";

describe("the table copy", () => testDags(TABLE_COPY, [2]));
