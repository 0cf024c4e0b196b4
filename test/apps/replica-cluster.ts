import cluster from 'node:cluster';

if (cluster.isPrimary) cluster.fork().on('exit', (code) => (process.exitCode = code));
else await import('./replica-app.js');
