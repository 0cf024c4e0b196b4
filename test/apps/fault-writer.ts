// Saves ever new values of one record, as fast as the disk takes them. Each value is a long run of one character.
import { ProblemRegistry } from '../../lib/common/problems.js';
import { CacheFolder } from '../../lib/common/storage/cache-folder.js';

const cache = new CacheFolder(process.argv[2], new ProblemRegistry(console));
for (let count = 0; count < 20_000; count++) {
  cache.save(['services', 'stock'], String(count % 10).repeat(200_000));
  await cache.flush();
  if (count === 0) console.log('writing');
}
