import type { ReactNode } from 'react';
import { isolate } from '@/lib/model/direction';
import { formatCount, formatRate, plural } from '@/lib/model/format';
import { OTHER } from '@/lib/model/names';
import type { ClientList } from '@/lib/views/clients/list-clients';
import { foldedInWords } from '../clients/folded';
import { Timestamp } from '../clock';
import { WAITING_LOST, WaitingLostLink } from '../figures';
import { CallsLink, clientsHref, Link, type Params } from '../links';
import { Section } from '../section';
import { Table, textColumn } from '../table';

const SHOWN = 5;
const COLUMNS = [
  textColumn('Client'),
  'Calls',
  'Bad calls',
  { label: WAITING_LOST.label, title: WAITING_LOST.hint },
];

/** `scope` has the server, its environment and the range. */
export function ServerClients({
  list: { clients, count, foldedCalls, countedFrom },
  scope,
  isPageFiltered,
}: {
  list: ClientList;
  scope: Params;
  isPageFiltered: boolean;
}): ReactNode {
  const aside = (
    <>
      {isPageFiltered && 'The filter does not apply here. '}
      {countedFrom && (
        <>
          Counted since the upgrade at <Timestamp at={countedFrom} />.{' '}
        </>
      )}
      {count > SHOWN && (
        <Link href={clientsHref(scope)} className="link">
          All {plural(count, 'client')}
        </Link>
      )}
    </>
  );
  const none = countedFrom
    ? 'No call of this range is counted by client.'
    : 'No tool was called in this range.';
  return (
    <Section title="Clients" aside={aside} empty={count === 0 && none}>
      <Table columns={COLUMNS}>
        {clients.slice(0, SHOWN).map(({ name, servers: [own] }) => {
          const { calls, bad } = own!;
          const calledBy = { ...scope, client: name };
          const linked = (filter: Params, text: string): ReactNode =>
            name === OTHER ? (
              text
            ) : (
              <CallsLink filter={{ ...calledBy, ...filter }} className="figure-link">
                {text}
              </CallsLink>
            );
          return (
            <tr key={name}>
              <th scope="row" className="words lg:w-full">
                <Link href={clientsHref({ ...calledBy, server: undefined })} className="name">
                  {isolate(name)}
                </Link>
              </th>
              <td data-label="Calls">{linked({}, formatCount(calls))}</td>
              <td data-label="Bad calls">
                {bad > 0 ? (
                  linked({ outcome: 'bad' }, formatCount(bad))
                ) : (
                  <span className="text-soft">0</span>
                )}
                {bad > 0 && <span className="block text-xs text-soft">{formatRate(bad / calls)}</span>}
              </td>
              <td data-label={WAITING_LOST.label} className="max-lg:col-span-2">
                <WaitingLostLink lost={own!} scope={calledBy} />
              </td>
            </tr>
          );
        })}
      </Table>
      {foldedCalls > 0 && (
        <p className="border-t border-line px-3 py-2 text-xs text-soft">{foldedInWords(foldedCalls)}</p>
      )}
    </Section>
  );
}
