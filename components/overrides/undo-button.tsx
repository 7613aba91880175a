import type { ReactNode } from 'react';
import { request } from '../api';
import { ActionButton, type ChangeButtonProps } from '../form';

export function UndoButton({ id, ...button }: ChangeButtonProps & { id: string }): ReactNode {
  return (
    <ActionButton needs="responder" action={() => request('DELETE', `/api/v1/overrides/${id}`)} {...button}>
      Undo
    </ActionButton>
  );
}
