/** What has been started, to be stopped once and in reverse order. */
export class Teardown {
  readonly #steps: (() => unknown)[] = [];
  #done: Promise<void> | undefined;

  add(step: () => unknown): void {
    this.#steps.unshift(step);
  }

  readonly run = (): Promise<void> => {
    this.#done ??= this.#runSteps();
    return this.#done;
  };

  /** Runs a start-up. If it fails halfway, what it had started is stopped. */
  static async start<T>(start: (teardown: Teardown) => Promise<T>): Promise<T & { close(): Promise<void> }> {
    const teardown = new Teardown();
    try {
      return { ...(await start(teardown)), close: teardown.run };
    } catch (error) {
      await teardown.run();
      throw error;
    }
  }

  async #runSteps(): Promise<void> {
    for (const step of this.#steps) await step();
  }
}
