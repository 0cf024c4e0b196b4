// Builds the dual package: ES modules into dist/esm, CommonJS into dist/cjs.
import { execFileSync } from 'node:child_process';
import { rmSync, writeFileSync } from 'node:fs';

const run = (...args) => execFileSync(process.execPath, args, { stdio: 'inherit' });

rmSync('dist', { recursive: true, force: true });
run('node_modules/@nestjs/cli/bin/nest.js', 'build');
run('node_modules/typescript/bin/tsc', '--project', 'tsconfig.cjs.json');
writeFileSync('dist/cjs/package.json', '{ "type": "commonjs" }\n');
