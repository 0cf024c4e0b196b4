import { Module } from '@nestjs/common';
import { JwtModule } from '@nestjs/jwt';
import { ConfigManager } from 'nacos-nest';
import { z } from 'zod';

const secret = z.string().min(32);

@Module({
  imports: [
    JwtModule.registerAsync({
      inject: [ConfigManager],
      useFactory: (config: ConfigManager) => ({
        secret: config.read('jwt.secret', secret),
        // `getDuration` gives milliseconds, and `expiresIn` wants whole seconds.
        signOptions: { expiresIn: Math.ceil(config.getDuration('jwt.expires-in', 900_000) / 1000) },
      }),
    }),
  ],
  exports: [JwtModule],
})
export class AuthModule {}
