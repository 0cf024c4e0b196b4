interface Waiter<T> {
  readonly resolve: (value: T) => void;
  readonly reject: (error: Error) => void;
  readonly timer: NodeJS.Timeout;
  overdue: boolean;
}

/** Requests that wait for a session. They time out only after every node has been tried once. */
export class WaitQueue<T> {
  private readonly waiters = new Set<Waiter<T>>();
  private failure?: () => Error;

  constructor(private readonly timeoutMs: number) {}

  wait(): Promise<T> {
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => {
        waiter.overdue = true;
        this.rejectIfOverdue(waiter);
      }, this.timeoutMs);
      const waiter: Waiter<T> = { resolve, reject, timer, overdue: false };
      this.waiters.add(waiter);
    });
  }

  /** Lets everyone wait past their timeout. */
  suspendTimeouts(): void {
    this.failure = undefined;
  }

  /** From now on, whoever has waited for the timeout gets this error. */
  enforceTimeouts(failure: () => Error): void {
    this.failure = failure;
    for (const waiter of this.waiters) this.rejectIfOverdue(waiter);
  }

  resolveAll(value: T): void {
    for (const waiter of this.waiters) this.remove(waiter).resolve(value);
  }

  rejectAll(failure: () => Error): void {
    for (const waiter of this.waiters) this.remove(waiter).reject(failure());
  }

  private rejectIfOverdue(waiter: Waiter<T>): void {
    if (waiter.overdue && this.failure) this.remove(waiter).reject(this.failure());
  }

  private remove(waiter: Waiter<T>): Waiter<T> {
    clearTimeout(waiter.timer);
    this.waiters.delete(waiter);
    return waiter;
  }
}
