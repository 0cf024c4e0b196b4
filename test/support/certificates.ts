import 'reflect-metadata';
import * as x509 from '@peculiar/x509';
import { KeyObject, webcrypto } from 'node:crypto';

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
const HOUR_MS = 60 * 60 * 1000;

async function issue(
  name: string,
  extensions: x509.Extension[],
  issuer?: { name: string; signingKey: CryptoKey },
  validForMs = 24 * HOUR_MS,
) {
  const { publicKey, privateKey } = await webcrypto.subtle.generateKey(ALGORITHM, true, ['sign', 'verify']);
  const certificate = await x509.X509CertificateGenerator.create(
    {
      subject: `CN=${name}`,
      issuer: `CN=${issuer?.name ?? name}`,
      notBefore: new Date(Date.now() - HOUR_MS),
      notAfter: new Date(Date.now() + validForMs),
      publicKey,
      signingKey: issuer?.signingKey ?? privateKey,
      signingAlgorithm: ALGORITHM,
      extensions,
    },
    webcrypto,
  );
  const key = KeyObject.from(privateKey).export({ type: 'pkcs8', format: 'pem' }).toString();
  return { name, signingKey: privateKey, pem: { cert: certificate.toString('pem'), key } };
}

/** A private authority with a server and a client certificate, as PEM. `otherCa` has signed neither. */
export async function certificates({ hosts = ['localhost', '127.0.0.1'] } = {}) {
  const authority = [new x509.BasicConstraintsExtension(true, undefined, true)];
  const [ca, otherCa] = await Promise.all([issue('Test CA', authority), issue('Other CA', authority)]);
  const names = hosts.map((value) => ({ type: /^[\d.]+$/.test(value) ? 'ip' : 'dns', value }) as const);
  const server = await issue('server', [new x509.SubjectAlternativeNameExtension(names)], ca);
  const client = await issue('client', [], ca);
  const expired = await issue('client', [], ca, -HOUR_MS / 2);
  return {
    ca: ca.pem.cert,
    otherCa: otherCa.pem.cert,
    server: server.pem,
    client: client.pem,
    expiredClient: expired.pem,
  };
}
