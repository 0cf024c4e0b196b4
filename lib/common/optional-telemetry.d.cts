import type * as Api from '@opentelemetry/api';

/** Each gives `null` if the host has not installed the package. */
export function loadApi(): typeof Api | null;
export function loadCore(): { suppressTracing(context: Api.Context): Api.Context } | null;
