import { map } from 'rxjs';
import type { App } from '../app.js';
import type { Feature } from '../feature.js';
import type { Referee } from '../referee.js';
import type { Step } from '../steps.js';
import { Watches } from '../watches.js';
import type { Providers } from './providers.js';

const TOOL = { name: 'count', description: 'Counts.', inputSchema: { type: 'object' } };
const SERVER = { name: 'tools', version: '1.0.0', path: '/mcp', tools: [TOOL] };

/** An MCP server that both gRPC apps publish, with their own registrations as its endpoints. */
export class Mcp implements Feature {
  readonly name = 'MCP';
  readonly needsGrpc = true;
  readonly actions = {
    watch: (app: App) => this.watches.start(app, SERVER.name),
    publish: (app: App) => this.referee.insist(() => app.mcp.register(SERVER), new Set(), app),
    switch: (_: App, { coin }: Step) => (this.switching = this.switching.then(() => this.switchTool(coin))),
  };
  private readonly watches: Watches<unknown>;
  private apps: readonly App[] = [];
  private switching = Promise.resolve();
  private isToolOn = true;

  constructor(
    private readonly referee: Referee,
    private readonly providers: Providers,
  ) {
    this.watches = new Watches(
      referee,
      (app, name) =>
        app.mcp.watch(name).pipe(map((server) => ({ urls: server?.urls.toSorted(), isOn: server?.tools[0].enabled }))),
      () => referee.count('MCP servers delivered'),
    );
  }

  async start(apps: readonly App[]) {
    this.apps = apps;
    await Promise.all(apps.filter(({ transport }) => transport === 'grpc').map(this.actions.publish));
  }

  differencesOf(app: App) {
    return this.watches.differencesOf(app, () => ({ urls: this.urls(), isOn: this.isToolOn }));
  }

  /** A watch polls the server, and so would find a broken connection for the other features. */
  atRest() {
    this.watches.stopAll();
  }

  /** While no instance names a version, all of the service count. */
  private urls() {
    const listed = this.providers.listed();
    const publishers = listed.filter(({ port }) => this.apps[this.providers.ports.indexOf(port)].transport === 'grpc');
    return (publishers.length > 0 ? publishers : listed)
      .filter(({ healthy }) => healthy)
      .map(({ port }) => `http://127.0.0.1:${port}${SERVER.path}`)
      .toSorted();
  }

  private async switchTool(isOn: boolean) {
    await this.referee.server.switchMcpTool(SERVER.name, TOOL.name, isOn);
    this.isToolOn = isOn;
  }
}
