/** What a measured process is told: `probe`, `client`, `entry`, the connection, and the options of its row. */
export const setup = JSON.parse(process.env.BENCH);
export const GROUP = 'DEFAULT_GROUP';
