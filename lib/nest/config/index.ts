export { NacosProperties } from './nacos-properties.js';
export { NacosValue, type NacosValueOptions } from './nacos-value.decorator.js';
export { OnConfigChange } from './on-config-change.decorator.js';
export { withNacosConfig } from './with-nacos-config.js';
