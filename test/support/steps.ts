/**
 * Gives a `test` for steps that each carry on from the one before, as with one deployment that is changed again and
 * again. A step that is picked with `-t` first runs those before it. After a step has failed, the rest fail at once.
 *
 * @param tidy runs after each step. Jest's `afterEach` would miss those that run for another's sake.
 */
export function stepsInOrder(tidy: () => unknown = () => {}) {
  let earlierSteps = async () => {};
  let failedStep: string | undefined;

  return function step(name: string, body: () => unknown) {
    const before = earlierSteps;
    let outcome: Promise<void> | undefined;
    const run = async () => {
      await before();
      try {
        await body();
      } catch (error) {
        failedStep = name;
        throw error;
      } finally {
        await tidy();
      }
    };
    earlierSteps = () => (outcome ??= run());
    test(name, () => {
      if (failedStep && !outcome) throw new Error(`Not run, since an earlier step failed: ${failedStep}`);
      return (outcome ??= run());
    });
  };
}
