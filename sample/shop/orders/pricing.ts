import { Injectable } from '@nestjs/common';
import { NacosProperties } from 'nacos-nest';
import { z } from 'zod';

const pricingSchema = z.object({ currency: z.string().length(3), unitPrice: z.number().positive() });

/** Always current. An edit that fails the schema is rejected, and the last good values stay. */
@Injectable()
export class Pricing extends NacosProperties('pricing', pricingSchema) {}
