import type { ReactNode } from 'react';
import type { Hurt } from '@/lib/views/incident/hurt';
import { clientInWords, harmInWords, othersHurt } from '@/lib/views/incident/hurt-words';
import { CallsLink, type Params } from '../links';

/** `bad` selects the incident's bad calls. It is undefined once they have expired. */
export function HurtClients({ hurt, bad }: { hurt: Hurt; bad: Params | undefined }): ReactNode {
  if (hurt.count === 0) return null;
  return (
    <p className="mt-1">
      It hurt{' '}
      {hurt.clients.map((one, at) => (
        <span key={one.client}>
          {at > 0 && ', '}
          <bdi className="font-medium">{clientInWords(one.client)}</bdi> (
          {bad ? (
            <CallsLink filter={{ ...bad, client: one.client }}>{harmInWords(one)}</CallsLink>
          ) : (
            harmInWords(one)
          )}
          )
        </span>
      ))}
      {othersHurt(hurt)}.
    </p>
  );
}
