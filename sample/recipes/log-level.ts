import { ConsoleLogger, Injectable, type LogLevel } from '@nestjs/common';
import { NacosValue, OnConfigChange } from 'nacos-nest';
import { z } from 'zod';

const LEVELS: LogLevel[] = ['verbose', 'debug', 'log', 'warn', 'error', 'fatal'];

@Injectable()
export class AppLogger extends ConsoleLogger {
  @NacosValue('logging.level', { schema: z.enum(LEVELS), default: 'log' }) private readonly level!: LogLevel;

  @OnConfigChange('logging.level', { immediate: true })
  applyLevel(): void {
    this.setLogLevels(LEVELS.slice(LEVELS.indexOf(this.level)));
  }
}
