// A script with no Nest app. It ends by itself, or not at all.
import { Session } from 'node:inspector';
import { NacosClient } from '../../lib/client/index.js';

const nacos = await NacosClient.start({ appName: 'orders', naming: { register: true } });
await nacos.naming.registerInstance('job', { ip: '127.0.0.1', port: 1 });
nacos.naming.watch('stock').subscribe();
const scripts: string[] = [];
const session = new Session();
session.connect();
session.on('Debugger.scriptParsed', ({ params }) => scripts.push(params.url));
session.post('Debugger.enable');
session.disconnect();
const loadsNest = scripts.some((url) => url.includes('/@nestjs/core/') || url.includes('/lib/nest/'));
console.log(JSON.stringify({ url: nacos.config.getOrThrow('db.url'), loadsNest, scripts: scripts.length > 50 }));
await nacos.close();
