export { FakeNacos } from './fake-nacos.js';
export type { FakeRequest, FakeService } from './fake-service.js';
export { NacosTestingModule } from './nacos-testing.module.js';
export type {
  FakeInstance,
  FakeMcpServer,
  FakeNacosState,
  NacosOverrideOptions,
  NacosTestingOptions,
} from './testing.options.js';
