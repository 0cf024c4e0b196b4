import { Injectable, Logger } from '@nestjs/common';
import { Cron } from '@nestjs/schedule';
import { LeaderOnly } from 'nacos-nest';

@Injectable()
export class Invoices {
  @Cron('0 2 * * *')
  @LeaderOnly()
  async sendReminders(): Promise<void> {
    Logger.log('Sending the reminders.', 'Invoices');
  }
}
