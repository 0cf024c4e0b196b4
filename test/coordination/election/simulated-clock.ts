/** From inside a promise job, a tick comes only after all other promise jobs. It is much cheaper than a turn of the loop. */
const promiseJobsDone = () => new Promise((resolve) => process.nextTick(resolve));

/** A process's own view of time. */
export class Machine {
  state: 'running' | 'paused' | 'dead' = 'running';
  /** How long it has slept, which its monotonic clock has not counted. */
  sleptMs = 0;

  constructor(
    readonly clockRate: number,
    readonly timeOfDayOffsetMs: number,
  ) {}
}

interface Event {
  at: number;
  machine?: Machine;
  isTimer: boolean;
  action?: () => void;
}

/** Runs events in order with no waiting. It stands in for the global timers and clocks, with one view for each machine. */
export class SimulatedClock {
  now = 0;
  private current?: Machine;
  /** The next one is last. */
  private events: Event[] = [];
  private overdue: Event[] = [];

  /** Gives the function that puts the real ones back. */
  install(random: () => number) {
    const replacements: [object, string, unknown][] = [
      [globalThis, 'setTimeout', (action: () => void, ms: number) => this.setTimer(action, ms)],
      [globalThis, 'clearTimeout', (event?: Event) => event && (event.action = undefined)],
      [performance, 'now', () => (this.now - this.current!.sleptMs) * this.current!.clockRate],
      [Date, 'now', () => Math.floor(this.now + (this.current?.timeOfDayOffsetMs ?? 0))],
      [Math, 'random', random],
    ];
    const originals = replacements.map(([owner, key]) => Reflect.get(owner, key));
    for (const [owner, key, value] of replacements) Reflect.set(owner, key, value);
    return () => replacements.forEach(([owner, key], index) => Reflect.set(owner, key, originals[index]));
  }

  /** With no machine, the action belongs to the server or the network. */
  after(ms: number, action: () => void, machine?: Machine) {
    return this.insert({ at: this.now + ms, machine, action, isTimer: false });
  }

  async advance(ms: number) {
    const end = this.now + ms;
    await Promise.resolve();
    while (this.events.length > 0 && this.events.at(-1)!.at <= end) {
      const event = this.events.pop()!;
      const { action, machine } = event;
      this.now = event.at;
      if (!action || machine?.state === 'dead') continue;
      if (machine?.state === 'paused') {
        this.overdue.push(event);
        continue;
      }
      this.current = machine;
      action();
      // Every promise that the event has settled goes on while its machine is the current one.
      if (machine) await promiseJobsDone();
    }
    this.now = end;
  }

  /** `first` runs before all that fell due in the pause. After a sleep, the machine's timers are late by its length. */
  resume(machine: Machine, sleptMs: number, first: () => void) {
    const own = [...this.overdue, ...this.events.toReversed()].filter((event) => event.machine === machine);
    this.overdue = this.overdue.filter((event) => event.machine !== machine);
    this.events = this.events.filter((event) => event.machine !== machine);
    machine.state = 'running';
    machine.sleptMs += sleptMs;
    this.after(0, first, machine);
    for (const event of own) {
      event.at = Math.max(this.now, event.at + (event.isTimer ? sleptMs : 0));
      this.insert(event);
    }
  }

  private setTimer(action: () => void, ms: number) {
    const machine = this.current!;
    return this.insert({ at: this.now + Math.max(1, ms) / machine.clockRate, machine, action, isTimer: true });
  }

  private insert(event: Event) {
    this.events.splice(this.events.findLastIndex(({ at }) => at > event.at) + 1, 0, event);
    return event;
  }
}
