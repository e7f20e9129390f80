// One file of compiled modules: the length of an index, the index as JSON, then each module's source and bytecode.
const fs = require("node:fs");
const { dirname } = require("node:path");

const LENGTH_BYTES = 4;

/**
 * Opens the store. One that is missing, cut short or written under another `guard` counts as empty.
 * @returns `entries`, the index by file name, and `contentOf(entry)`, which gives `{ source, bytecode }`.
 */
function openStore(file, guard) {
  let descriptor;
  const bytesAt = (position, length) => {
    const bytes = Buffer.allocUnsafe(length);
    if (fs.readSync(descriptor, bytes, 0, length, position) < length) throw new Error(`${file} is cut short`);
    return bytes;
  };
  try {
    // It stays open, so a newer store that is renamed into place does not disturb this process.
    descriptor = fs.openSync(file, "r");
    const start = LENGTH_BYTES + bytesAt(0, LENGTH_BYTES).readUInt32LE();
    const { size } = fs.fstatSync(descriptor);
    const index = start <= size && JSON.parse(bytesAt(LENGTH_BYTES, start - LENGTH_BYTES).toString());
    if (index.guard !== guard || start + index.contentBytes !== size) return { entries: {} };
    const contentOf = ({ offset, sourceBytes, bytecodeBytes }) => {
      const bytes = bytesAt(start + offset, sourceBytes + bytecodeBytes);
      return { source: bytes.subarray(0, sourceBytes), bytecode: bytes.subarray(sourceBytes) };
    };
    return { entries: index.entries, contentOf };
  } catch {
    return { entries: {} };
  }
}

/** Replaces the store with what `listModules` gives, as `{ name, source, bytecode, ...notes }`. */
function writeStore(file, guard, listModules) {
  const draft = `${file}.${process.pid}`;
  try {
    fs.mkdirSync(dirname(file), { recursive: true });
    // First, so that a read-only folder costs no work.
    fs.writeFileSync(draft, "");
    const [entries, contents] = [{}, []];
    let offset = 0;
    for (const { name, source, bytecode, ...notes } of listModules()) {
      entries[name] = { ...notes, offset, sourceBytes: source.length, bytecodeBytes: bytecode.length };
      contents.push(source, bytecode);
      offset += source.length + bytecode.length;
    }
    const index = Buffer.from(JSON.stringify({ guard, contentBytes: offset, entries }));
    const length = Buffer.alloc(LENGTH_BYTES);
    length.writeUInt32LE(index.length);
    fs.writeFileSync(draft, Buffer.concat([length, index, ...contents]));
    fs.renameSync(draft, file);
  } catch {
    // On a full or read-only disk, the modules are compiled again next time.
    if (fs.existsSync(draft)) fs.unlinkSync(draft);
  }
}

module.exports = { openStore, writeStore };
