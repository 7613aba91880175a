import { readFileSync } from 'node:fs';
import tls from 'node:tls';
import { warnOnce } from '../warn.js';

/** The paths in OTLP's variables. */
export interface CertificateFiles {
  ca?: string;
  cert?: string;
  key?: string;
  /** Whether `ca` is trusted beside the usual authorities, and not in their place. */
  keepsRoots: boolean;
}

function read(file: string | undefined): string | undefined {
  try {
    return file && readFileSync(file, 'utf8');
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    // The value is not quoted, since people put the key itself there by mistake.
    warnOnce(
      'certificate',
      `a file in OTEL_EXPORTER_OTLP_*CERTIFICATE or *CLIENT_KEY cannot be read (${code}), so it is not used`,
    );
    return undefined;
  }
}

/** Node lists its default authorities only since version 22.15. */
const usualRoots = (): string[] =>
  (tls as { getCACertificates?: () => string[] }).getCACertificates?.() ?? [
    ...tls.rootCertificates,
    read(process.env.NODE_EXTRA_CA_CERTS) ?? '',
  ];

/** The files are read for each request, so that a renewed certificate needs no restart. */
export function readCertificates(files: CertificateFiles): { ca?: string; cert?: string; key?: string } {
  const [ca, cert, key] = [files.ca, files.cert, files.key].map(read);
  return {
    ...(ca && { ca: files.keepsRoots ? [ca, ...usualRoots()].join('\n') : ca }),
    ...(cert && key && { cert, key }),
  };
}
