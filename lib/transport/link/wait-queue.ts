interface Waiter<T> {
  readonly resolve: (value: T) => void;
  readonly reject: (error: Error) => void;
  readonly timer: NodeJS.Timeout;
  overdue: boolean;
}

/** Where requests wait for a session: for their timeout, and beyond it while a first round of tries is under way. */
export class WaitQueue<T> {
  private readonly waiters = new Set<Waiter<T>>();
  private failure?: () => Error;

  constructor(private readonly timeoutMs: number) {}

  enter(): Promise<T> {
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => {
        waiter.overdue = true;
        this.refuseIfOverdue(waiter);
      }, this.timeoutMs);
      const waiter: Waiter<T> = { resolve, reject, timer, overdue: false };
      this.waiters.add(waiter);
    });
  }

  /** Lets everyone wait past their timeout. */
  hold(): void {
    this.failure = undefined;
  }

  /** From now on, whoever has waited for the timeout gets this error. */
  limit(failure: () => Error): void {
    this.failure = failure;
    for (const waiter of this.waiters) this.refuseIfOverdue(waiter);
  }

  admitAll(value: T): void {
    for (const waiter of this.waiters) this.leave(waiter).resolve(value);
  }

  refuseAll(failure: () => Error): void {
    for (const waiter of this.waiters) this.leave(waiter).reject(failure());
  }

  private refuseIfOverdue(waiter: Waiter<T>): void {
    if (waiter.overdue && this.failure) this.leave(waiter).reject(this.failure());
  }

  private leave(waiter: Waiter<T>): Waiter<T> {
    clearTimeout(waiter.timer);
    this.waiters.delete(waiter);
    return waiter;
  }
}
