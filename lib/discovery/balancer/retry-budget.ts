const RETRIES_PER_CALL = 0.2;
const RETRIES_AT_FIRST = 50;
const MAX_SAVED_RETRIES = 1000;

/** Keeps retries from multiplying the load on a service that is failing. Each call earns a part of one. */
export class RetryBudget {
  private balance = RETRIES_AT_FIRST;

  earn(): void {
    this.balance = Math.min(MAX_SAVED_RETRIES, this.balance + RETRIES_PER_CALL);
  }

  trySpend(): boolean {
    if (this.balance < 1) return false;
    this.balance--;
    return true;
  }
}
