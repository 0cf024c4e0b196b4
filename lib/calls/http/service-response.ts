/** What a `Response` that is made by its constructor lacks. */
export interface ResponseSource {
  readonly url: string;
  readonly redirected: boolean;
  /** Holds the reading of a whole body to the call's deadline. */
  readonly withinDeadline: <T>(reading: Promise<T>) => Promise<T>;
}

type Body = ReadableStream<Uint8Array> | null;
type ResponseClass = new (body: Body, init: ResponseInit, source: ResponseSource) => Response;
type BodyReader = 'arrayBuffer' | 'blob' | 'bytes' | 'formData' | 'json' | 'text';

/** Node's types declare the readers as fields, which a subclass could not override with methods. */
interface BaseResponse extends Omit<Response, BodyReader | 'url' | 'redirected'> {
  arrayBuffer(): Promise<ArrayBuffer>;
  blob(): Promise<Blob>;
  formData(): Promise<FormData>;
  json(): Promise<unknown>;
  text(): Promise<string>;
}

let ServiceResponse: ResponseClass | undefined;

export function createResponse(body: Body, init: ResponseInit, source: ResponseSource): Response {
  // Defined on first use, because naming the global `Response` makes Node load its whole `fetch`.
  ServiceResponse ??= defineResponseClass();
  return new ServiceResponse(body, init, source);
}

function defineResponseClass(): ResponseClass {
  const Base: new (body: Body, init: ResponseInit) => BaseResponse = Response;
  return class extends Base {
    constructor(
      body: Body,
      init: ResponseInit,
      private readonly source: ResponseSource,
    ) {
      super(body, init);
    }

    get url(): string {
      return this.source.url;
    }

    get redirected(): boolean {
      return this.source.redirected;
    }

    override arrayBuffer(): Promise<ArrayBuffer> {
      return this.source.withinDeadline(super.arrayBuffer());
    }

    override blob(): Promise<Blob> {
      return this.source.withinDeadline(super.blob());
    }

    async bytes(): Promise<Uint8Array<ArrayBuffer>> {
      return new Uint8Array(await this.arrayBuffer());
    }

    override formData(): Promise<FormData> {
      return this.source.withinDeadline(super.formData());
    }

    override json(): Promise<unknown> {
      return this.source.withinDeadline(super.json());
    }

    override text(): Promise<string> {
      return this.source.withinDeadline(super.text());
    }
  };
}
