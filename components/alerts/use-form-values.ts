import { type RefObject, useEffect, useRef, useState } from 'react';
import { valuesOf } from '../form';

/** The values of the form around the element that gets the ref, as they are typed. Each edit gives a new object. */
export function useFormValues<Element extends HTMLElement>(): [
  RefObject<Element | null>,
  Record<string, string>,
] {
  const ref = useRef<Element>(null);
  const [values, setValues] = useState({});
  useEffect(() => {
    const form = ref.current!.closest('form')!;
    const read = (): void => setValues(valuesOf(form));
    read();
    form.addEventListener('input', read);
    return () => form.removeEventListener('input', read);
  }, []);
  return [ref, values];
}
