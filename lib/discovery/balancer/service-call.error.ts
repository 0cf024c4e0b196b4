import { hideFields } from '../../common/hide-fields.js';
import { NacosError, type NacosErrorCode } from '../../common/nacos.error.js';

export interface ServiceReply {
  readonly status: number;
  readonly headers: Readonly<Record<string, string | string[] | undefined>>;
  readonly body: unknown;
}

/** A call by service name has failed. Logging it prints no header and no body. */
export class ServiceCallError extends NacosError {
  override readonly name: string = 'ServiceCallError';
  /** Missing if no answer came. */
  readonly status?: number;
  readonly headers: ServiceReply['headers'] | undefined;
  /** The body of the answer, parsed if it is JSON. */
  readonly body: unknown;

  constructor(
    code: NacosErrorCode,
    message: string,
    /** As the caller named it. */
    readonly service: string,
    reply?: ServiceReply,
  ) {
    super(code, message);
    this.status = reply?.status;
    this.headers = reply?.headers;
    this.body = reply?.body;
    hideFields(this, ['headers', 'body']);
  }

  /** Whether the service could not answer, as opposed to saying no. A fallback takes over for these errors. */
  override get retryable(): boolean {
    if (this.status !== undefined) return this.status >= 500 || this.status === 408 || this.status === 429;
    return super.retryable || ['CALL_FAILED', 'CALL_TIMEOUT', 'CIRCUIT_OPEN', 'NO_INSTANCE'].includes(this.code);
  }
}
