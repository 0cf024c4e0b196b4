export { NacosRegistration } from './nacos-registration.js';
export type { RegistrationState } from './registrar.js';
export type { InstanceChanges, ReadinessCheck, RegisterOptions } from './registration.options.js';
