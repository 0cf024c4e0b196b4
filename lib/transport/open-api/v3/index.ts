export { ConfigApiV3 } from './config.api.js';
export { InstanceApiV3 } from './instance.api.js';
