export { NacosProperties } from './nacos-properties.js';
export { NacosValue, type NacosValueOptions } from './nacos-value.decorator.js';
export { OnConfigChange, type OnConfigChangeOptions } from './on-config-change.decorator.js';
export { refreshable, Refreshable, type RefreshableOptions } from './refreshable.js';
export { withNacosConfig } from './with-nacos-config.js';
