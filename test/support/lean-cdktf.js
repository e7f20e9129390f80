// As stacks/lean-libraries.ts does for the command. Under Jest, whose stack traces go through source maps, these
// were half of the unit tests' time.
jest.mock("cdktf/lib/tokens/private/stack-trace", () => ({ captureStackTrace: () => [] }));
jest.mock("archiver", () => ({}));
