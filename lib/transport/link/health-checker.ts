import { messageOf } from '../../common/nacos.error.js';
import type { Session } from './session.js';

/** Finds out whether a session still works, and ends it if not. A session has one check at a time. */
export class HealthChecker {
  private readonly running = new Map<Session, Promise<void>>();

  /** `onResult` runs before a failed session ends, so that the reconnection already knows to try its node last. */
  constructor(private readonly onResult: (session: Session, isHealthy: boolean) => void) {}

  /** No request has failed on an idle session, so one failed check is tried again. */
  checkIdle(session: Session): Promise<void> {
    return this.run(session, () => session.keepAlive().catch(() => session.ping()));
  }

  checkAfterFailure(session: Session): Promise<void> {
    return this.run(session, () => session.ping());
  }

  private run(session: Session, check: () => Promise<void>): Promise<void> {
    const done =
      this.running.get(session) ??
      check()
        .then(
          () => this.onResult(session, true),
          (error: unknown) => {
            this.onResult(session, false);
            session.end(`a health check failed (${messageOf(error).replace(/\.$/, '')})`);
          },
        )
        .finally(() => this.running.delete(session));
    this.running.set(session, done);
    return done;
  }
}
