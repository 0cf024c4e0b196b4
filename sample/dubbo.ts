/* oxlint-disable no-unused-vars -- The decorators use the parameters. */
import { Body, Post } from '@nestjs/common';
import { type CallRequest, type CallResponse, type FallbackOf, remote, ServiceClient } from 'nacos-nest';

/** A Java `long` or `BigDecimal` arrives as text if a number could not hold it. */
export interface Account {
  id: number | string;
  balance: number | string;
  note?: string;
}

/** What the Java method threw. */
export class DubboError extends Error {}

/** Triple answers an exception with status 500, which a fallback would take for an outage. */
async function throwJavaException(request: CallRequest, next: (request: CallRequest) => Promise<CallResponse>) {
  const response = await next(request);
  if (response.status === 500) throw new DubboError((response.body as { message?: string }).message);
  return response;
}

export class AccountsFallback implements FallbackOf<AccountsClient> {
  findNote(): string {
    return 'Notes are not available now.';
  }
}

@ServiceClient('providers:interop.AccountService:1.0.0:shop', {
  path: '/interop.AccountService',
  // The default `accept` asks for plain text before JSON.
  headers: { accept: 'application/json', 'tri-service-version': '1.0.0', 'tri-service-group': 'shop' },
  interceptors: [throwJavaException],
  fallback: AccountsFallback,
})
export class AccountsClient {
  @Post('find')
  find(@Body() args: [id: bigint]): Promise<Account | null> {
    return remote({ idempotent: true });
  }

  @Post('findNote')
  findNote(@Body() args: [id: bigint]): Promise<string | null> {
    return remote({ idempotent: true });
  }

  @Post('charge')
  charge(@Body() args: [id: bigint, amount: string, note: string | null]): Promise<Account> {
    return remote();
  }
}
