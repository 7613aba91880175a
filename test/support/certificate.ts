import { execFileSync } from 'node:child_process';
import path from 'node:path';

/** Writes a self-signed certificate with its key to one file, and returns the file's path. */
export function makeCertificate(directory, name) {
  const file = path.join(directory, `${name}.pem`);
  const flags = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=${name} -addext subjectAltName=DNS:${name},IP:127.0.0.1`;
  execFileSync('openssl', [...flags.split(' '), '-keyout', file, '-out', file], { stdio: 'ignore' });
  return file;
}
