import { appendFileSync } from "node:fs";
import path from "node:path";
import { Edits } from "../../scripts/sync/watch";
import { folderWith } from "../support/files";

test("a save that the watcher reports again is one edit, and the next save is another", async () => {
  const folder = folderWith({ "a.py": "", "b.py": "" });
  const [a, b] = [path.join(folder, "a.py"), path.join(folder, "b.py")];
  const edits = new Edits();
  await edits.follow({ inputs: [folder], files: [] } as any);
  try {
    appendFileSync(a, "1");
    expect(await edits.next()).toEqual([a]);
    edits["watcher"].emit("all", "change", a);
    appendFileSync(b, "1");
    expect(await edits.next()).toEqual([b]);
    appendFileSync(a, "2");
    expect(await edits.next()).toEqual([a]);
  } finally {
    await edits.close();
  }
});
