import type * as Api from '@opentelemetry/api';

export function isLoaded(path: string): boolean;

/** Each gives `null` if the host has not installed the package. */
export function resolveApi(): string | null;
export function loadApi(): typeof Api | null;
export function loadCore(): { suppressTracing(context: Api.Context): Api.Context } | null;
