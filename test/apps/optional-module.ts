// Starts the recipe's app, and prints whether it has the optional module.
import 'reflect-metadata';
import { ModulesContainer, NestFactory } from '@nestjs/core';
import { AppModule, SearchModule } from '../../sample/recipes/optional-module.js';

const app = await NestFactory.createApplicationContext(AppModule, { logger: false });
const isImported = [...app.get(ModulesContainer).values()].some(({ metatype }) => metatype === SearchModule);
await app.close();
console.log(isImported ? 'imported' : 'skipped');
