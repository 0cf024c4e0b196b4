import { createContext } from '../support/nest.mjs';

export async function boot() {
  await createContext({});
  return [];
}
