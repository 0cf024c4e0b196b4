export type { NacosRegistration as Registrar, RegistrationState } from './nacos-registration.js';
