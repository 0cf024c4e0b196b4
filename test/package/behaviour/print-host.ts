import { describeHost } from './describe-host.js';

console.log(JSON.stringify(await describeHost(process.argv.slice(2))));
