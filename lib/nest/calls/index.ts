export { remote } from './remote.js';
export { type FallbackOf, ServiceClient } from './service-client.decorator.js';
