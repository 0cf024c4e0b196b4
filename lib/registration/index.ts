export { NacosRegistration, type RegistrationState } from './nacos-registration.js';
export type { InstanceChanges, ReadinessCheck, RegisterOptions } from './registration.options.js';
