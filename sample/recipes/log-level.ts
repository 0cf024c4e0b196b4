import { ConsoleLogger, Injectable, type LogLevel } from '@nestjs/common';
import { NacosValue, OnConfigChange } from 'nacos-nest';
import { z } from 'zod';

// Spring's key and names, so that one document can serve both kinds of app.
const NAMES = ['trace', 'debug', 'info', 'warn', 'error', 'fatal', 'off'];
const LEVELS: LogLevel[] = ['verbose', 'debug', 'log', 'warn', 'error', 'fatal'];
const schema = z.string().toLowerCase().pipe(z.enum(NAMES));

@Injectable()
export class AppLogger extends ConsoleLogger {
  @NacosValue('logging.level.root', { schema, default: 'info' }) declare private readonly level: string;

  @OnConfigChange('logging.level.root', { immediate: true })
  applyLevel(): void {
    this.setLogLevels(LEVELS.slice(NAMES.indexOf(this.level)));
  }
}
