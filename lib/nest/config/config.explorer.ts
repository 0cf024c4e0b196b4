import type { OnApplicationBootstrap, OnModuleInit } from '@nestjs/common';
import type { ModulesContainer } from '@nestjs/core';
import { type Log, quote } from '../../common/log.js';
import { getNacosToken } from '../nacos-token.js';
import { ConfigManager } from '../../config/config.manager.js';
import { ChangeHandler } from '../../config/layers/change-handler.js';
import type { BindingSpec } from '../../config/values/binding.js';
import type { ConfigValues } from '../../config/values/config-values.js';
import { wrappersIn } from '../wrappers.js';
import { BOUND_MEMBERS, HANDLER_MEMBERS } from './class-metadata.js';
import { bindProperty } from './nacos-value.decorator.js';

/** The keys that the app's classes bind, request-scoped ones too, known before any of them is built. */
export function findBindings(modules: ModulesContainer, moduleName: string | undefined): BindingSpec[] {
  return wrappersIn(modules)
    .flatMap(({ metatype }) => BOUND_MEMBERS.of(metatype))
    .filter(({ module }) => module === moduleName)
    .map(({ spec }) => spec);
}

/** Connects the decorated members of the app's instances to one `NacosModule`. */
export class ConfigExplorer implements OnModuleInit, OnApplicationBootstrap {
  /** What constructors saw. Handlers start from it, so that an edit during the start is not lost. */
  private firstValues?: ConfigValues;

  constructor(
    private readonly modules: ModulesContainer,
    private readonly manager: ConfigManager,
    private readonly moduleName: string | undefined,
    private readonly log: Log,
  ) {
    this.firstValues = ConfigManager.liveValuesOf(manager).values;
  }

  /** Nest injects no properties into what `useFactory` or `useValue` gives. */
  onModuleInit(): void {
    for (const instance of this.instances()) {
      for (const member of BOUND_MEMBERS.of(instance.constructor)) {
        const isUnset = member.property !== undefined && Reflect.get(instance, member.property) === undefined;
        if (isUnset && member.module === this.moduleName) bindProperty(instance, member, this.manager);
      }
    }
  }

  onApplicationBootstrap(): void {
    const live = ConfigManager.liveValuesOf(this.manager);
    for (const instance of this.instances()) {
      for (const { module, method, prefix } of HANDLER_MEMBERS.of(instance.constructor)) {
        if (module !== this.moduleName) continue;
        const name = `${instance.constructor.name}.${String(method)}`;
        const call = (changes: unknown): unknown => Reflect.apply(Reflect.get(instance, method), instance, [changes]);
        new ChangeHandler(name, prefix, call, live, this.firstValues ?? live.values, this.log).start();
      }
    }
    this.firstValues = undefined;
    this.warnOfDeafHandlers();
  }

  private instances(): Set<object> {
    const instances = wrappersIn(this.modules)
      .filter((wrapper) => wrapper.isDependencyTreeStatic())
      .flatMap((wrapper): unknown[] =>
        wrapper.isTransient ? wrapper.getStaticTransientInstances().map((host) => host?.instance) : [wrapper.instance],
      );
    return new Set(
      instances.filter((instance): instance is object => typeof instance === 'object' && instance !== null),
    );
  }

  private warnOfDeafHandlers(): void {
    const wrappers = wrappersIn(this.modules);
    for (const wrapper of wrappers) {
      for (const { module, method } of HANDLER_MEMBERS.of(wrapper.metatype)) {
        const never = `@OnConfigChange on ${wrapper.metatype?.name}.${String(method)} is never called`;
        if (!wrappers.some(({ token }) => token === getNacosToken(ConfigManager, module))) {
          this.log.warn(
            `${never}: no NacosModule has ${module === undefined ? 'no name' : `the name ${quote(module)}`}.`,
          );
        } else if (module === this.moduleName && !wrapper.isDependencyTreeStatic()) {
          this.log.warn(`${never}: the class is request-scoped, or depends on one that is.`);
        }
      }
    }
  }
}
