import { z } from 'zod';

export default z.object({
  db: z.object({ url: z.url(), poolSize: z.number().int().min(1).default(10) }),
});
