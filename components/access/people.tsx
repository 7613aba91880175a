import type { ReactNode } from 'react';
import { plural } from '@/lib/model/format';
import type { SignedIn } from '@/lib/store/access/sessions';
import { request, SLOW_POLL_MS, useLive } from '../api';
import { TimeNote } from '../clock';
import { ConfirmButton } from '../dialog';
import { Section } from '../section';

const API = '/api/v1/sessions';

export function People({ initial }: { initial: SignedIn[] }): ReactNode {
  const { people } = useLive(API, { people: initial }, SLOW_POLL_MS).data;
  return (
    <Section
      title="People who are signed in"
      aside={people.length === 0 ? 'Nobody' : 'A role is renewed at each sign-in'}
    >
      <ul>
        {people.map(({ id, name, identity, role, sessions, signedInAt, expiresAt }) => (
          <li key={id} className="flex items-center gap-3 list-row">
            <div className="min-w-0 flex-1 wrap-anywhere">
              <span className="font-semibold" title={identity ?? undefined}>
                {name}
              </span>{' '}
              <span className="tag">{role}</span>
              <p className="text-xs text-soft">
                {plural(sessions, 'session')}
                <TimeNote label="last signed in" at={signedInAt} />
                <TimeNote label="until" at={expiresAt} />
              </p>
            </div>
            <ConfirmButton
              verb="End"
              subject={`every session of ${name}`}
              action={() => request('DELETE', `${API}/${id}`)}
            >
              {identity
                ? 'They are signed out everywhere at once. To keep them out, first take away their group or account at the identity provider.'
                : 'Everyone who used the password is signed out at once. To keep them out, change the password.'}
            </ConfirmButton>
          </li>
        ))}
      </ul>
    </Section>
  );
}
