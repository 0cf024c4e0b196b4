import 'reflect-metadata';
import { expect, test } from '@jest/globals';
import { Expose, Transform, Type } from 'class-transformer';
import {
  IsBoolean,
  IsDate,
  IsIn,
  IsInt,
  IsOptional,
  IsPort,
  IsString,
  Max,
  MinLength,
  Validate,
  ValidateNested,
  ValidatorConstraint,
} from 'class-validator';
import { boot, failureOf } from './support.js';
import { liveValuesOf } from './values-support.js';

class Pool {
  @IsInt() @Max(100) maxSize = 10;
}

class Replica {
  @IsString() host!: string;
  @IsInt() weight!: number;
}

class Login {
  @IsString() @MinLength(6) password!: string;
}

class Db extends Login {
  @IsPort() port!: string;
  @IsOptional() idleMs?: number;
  @Type(() => Boolean) @IsBoolean() ssl!: boolean;
  @IsInt({ each: true }) shardIds!: number[];
  @IsIn([1, 2], { each: true }) levels!: unknown[];
  @ValidateNested() pool: Pool = new Pool();
  @ValidateNested({ each: true }) @Type(() => Replica) readReplicas: Replica[] = [];
  @Expose({ name: 'user' }) @IsString() userName!: string;
  @Transform(({ value }) => value === 'true') @IsBoolean() debug!: boolean;
  @IsDate() since!: Date;

  get address() {
    return `${this.userName}@${this.port}`;
  }
}

const YAML = `db:
  {password: 012345, port: 5432, idle-ms: "30", ssl: "off", shard_ids: ["1", 2], levels: ["2"], pool: {MAX_SIZE: 20}, user: app,
   read-replicas: [{host: 10, weight: "3"}], debug: true, since: 2024-05-01, other: "\${unset}"}`;
const PROPERTIES = `db.password=012345\ndb.port=5432\ndb.idle-ms=30\ndb.ssl=off\ndb.shard-ids=1, 2\ndb.levels=2\ndb.pool.max-size=20
db.user=app\ndb.read-replicas[0].host=10\ndb.read-replicas[0].weight=3\ndb.debug=true\ndb.since=2024-05-01`;

test.each([
  ['orders.yaml', YAML],
  ['orders.properties', PROPERTIES],
])('a class gets its names and types from %s', async (name, content) => {
  const db = (await liveValuesOf({ [name]: content })).live.read('db', Db) as Db;

  expect(db).toEqual({
    password: '012345',
    port: '5432',
    idleMs: 30,
    ssl: false,
    shardIds: [1, 2],
    levels: [2],
    pool: { maxSize: 20 },
    readReplicas: [{ host: '10', weight: 3 }],
    userName: 'app',
    debug: true,
    since: new Date('2024-05-01'),
  });
  expect([db.address, db.pool instanceof Pool, db.readReplicas[0] instanceof Replica]).toEqual([
    'app@5432',
    true,
    true,
  ]);
  expect([db, db.pool, db.shardIds].every(Object.isFrozen)).toBe(true);
});

test('an error names each key and no value', async () => {
  const wrong =
    'db.password=s3cr\ndb.idle-ms=s3cr3t\ndb.ssl=maybe\ndb.pool.max-size=987\ndb.read-replicas[0].host=h\ndb.user.x=1';
  const { live } = await liveValuesOf({ 'a.properties': PROPERTIES, 'b.properties': wrong });
  const { code, message } = await failureOf(() => live.read('db', Db));

  expect(code).toBe('VALUE_INVALID');
  expect(message).toContain('"db.password" in b.properties: password must be longer than or equal to 6 characters');
  expect(message).toContain('"db.idleMs" in b.properties: must be a number');
  expect(message).toContain('"db.ssl" in b.properties: must be true, false');
  expect(message).toContain('"db.pool.maxSize" in b.properties: maxSize must not be greater than 100');
  expect(message).toContain('"db.readReplicas[0].weight" is missing');
  expect(message).not.toMatch(/s3cr|987|maybe/);
});

test('an absent prefix and an empty value take the defaults of the class', async () => {
  const { live } = await liveValuesOf({ 'a.yaml': 'empty:\nblank: {max-size: }\ntext: x' });

  for (const prefix of ['none', 'empty', 'blank']) expect(live.read(prefix, Pool)).toEqual({ maxSize: 10 });
  expect(() => live.read('text', Pool)).toThrow('must be a map');
  expect(() => live.read('none', class Bare {})).toThrow('Bare has no property with a class-validator decorator');
});

@ValidatorConstraint({ async: true })
class IsLucky {
  async validate(value: number) {
    return value !== 13;
  }
}

class App {
  @Validate(IsLucky) floor!: number;
  @ValidateNested() @Type(() => Pool) pool = new Pool();
}

test('config.schema takes a class, also with an asynchronous rule, which read refuses', async () => {
  const { config, edit, log } = await boot({ 'orders.yaml': 'floor: "12"' }, { config: { schema: App } });

  expect([config.get('floor'), config.get('pool.max-size'), config.get('') instanceof App]).toEqual([12, 10, true]);
  await edit('floor: 13');
  expect([config.get('floor'), log.text]).toEqual([12, expect.stringContaining('"floor" in orders.yaml')]);
  expect(() => config.read('', App)).toThrow('asynchronous');
});

test('a rule that returns a promise is checked or refused, also with no async flag', async () => {
  @ValidatorConstraint()
  class IsFree {
    validate(name: string) {
      return Promise.resolve(name !== 'root');
    }
  }
  class User {
    @Validate(IsFree) name!: string;
  }
  const documents = { 'a.yaml': 'name: root' };
  const { live } = await liveValuesOf(documents);

  expect(() => live.read('', User)).toThrow('asynchronous');
  await expect(liveValuesOf(documents, { schema: User })).rejects.toThrow('"name" in a.yaml');
});

test('nested values are checked by the class of their default, and a class that names none is refused', async () => {
  class WithDefault {
    @ValidateNested({ each: true }) pools: Pool[] = [new Pool()];
  }
  class WithNone {
    @ValidateNested({ each: true }) pools!: Pool[];
  }
  class Outer {
    @ValidateNested() inner?: WithNone;
  }
  const { live } = await liveValuesOf({ 'a.yaml': 'pools: [{max-size: 987}]' });

  expect(() => live.read('', WithDefault)).toThrow('"pools[0].maxSize"');
  for (const type of [WithNone, Outer]) expect(() => live.read('', type)).toThrow('WithNone.pools has @ValidateNested');
});
