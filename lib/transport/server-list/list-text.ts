import { quote } from '../../common/log.js';
import { messageOf } from '../../common/nacos.error.js';
import { DEFAULT_PORT, NO_PORT, parseServers, type Server, withDefaultPort } from './server.js';

export const MAX_LIST_BYTES = 1024 * 1024;

/** The text of a `cluster.conf`. An address that gives no port has `NO_PORT`. */
export function parseClusterConf(text: string): Server[] {
  return parseLines(text, (line) =>
    line.split(/[,;，；、]/).flatMap((entry) => {
      const servers = parseServers(entry, NO_PORT);
      // In `10.0.0.1:8848 primary`, the second word is a remark and not one more host.
      const word = servers.length > 1 && servers.find(isBareWord);
      if (word) throw new Error(`${quote(word.host)} needs a line of its own if it is a host, or else a # before it`);
      return servers;
    }),
  );
}

export function parseEndpointReply(text: string): Server[] {
  const servers = parseLines(text, (line) => parseServers(line, NO_PORT));
  // A gateway's "OK" or "Service Unavailable" is made of valid host names, and must not replace the cluster.
  if (servers.some(isBareWord)) throw new Error('the reply is not a list of addresses, each with a dot or a port');
  return withDefaultPort(servers, DEFAULT_PORT);
}

function isBareWord({ host, port }: Server): boolean {
  return port === NO_PORT && host !== 'localhost' && !/\.\w|:/.test(host);
}

function parseLines(text: string, parseLine: (line: string) => Server[]): Server[] {
  if (text.includes('\0')) throw new Error('the text is not UTF-8');
  return text.split(/\r\n?|\n/).flatMap((line, index) => {
    try {
      // Nacos allows settings after an address, as in `10.0.0.1:8848?raft_port=7848`.
      return parseLine(line.replace(/#.*|\?[^\s,;#]*/gs, ''));
    } catch (error) {
      throw new Error(`in line ${index + 1}, ${messageOf(error)}`);
    }
  });
}
