import { createHash } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { NacosProperties } from 'nacos-nest';
import { z } from 'zod';

const flag = z.object({
  percent: z.number().min(0).max(100).default(0),
  users: z.array(z.string()).default([]),
});
const schema = z.object({ newCheckout: flag.optional(), darkMode: flag.optional() });

@Injectable()
export class Features extends NacosProperties('features', schema) {
  isOn(name: keyof z.infer<typeof schema>, userId: string): boolean {
    const rule = this[name];
    if (!rule) return false;
    // The same on every replica, so a user who has the feature keeps it as the percentage rises.
    const position = createHash('sha256').update(`${name}:${userId}`).digest().readUInt32BE() / 2 ** 32;
    return rule.users.includes(userId) || position * 100 < rule.percent;
  }
}
