import { customType, text } from 'drizzle-orm/pg-core';

let lastSecond = { at: Number.NaN, text: '' };

/** Formatting a date is slow, and a batch's times share their seconds. */
function isoOf(time: number): string {
  const ms = Math.floor(time);
  const at = Math.floor(ms / 1_000) * 1_000;
  if (at !== lastSecond.at) lastSecond = { at, text: new Date(at).toISOString().slice(0, -4) };
  return `${lastSecond.text}${String(ms - at).padStart(3, '0')}Z`;
}

/** Milliseconds since the epoch in the program, a timestamp in the database. */
export const instant = customType<{ data: number; driverData: string }>({
  dataType: () => 'timestamp with time zone',
  toDriver: isoOf,
  fromDriver: (value) => Date.parse(value),
});
/** A day in UTC, as the milliseconds at which it starts. */
export const utcDay = customType<{ data: number; driverData: string }>({
  dataType: () => 'date',
  toDriver: (time) => isoOf(time).slice(0, 10),
  fromDriver: (value) => Date.parse(value),
});
/** 32 hex digits, such as a trace id. */
export const hex128 = customType<{ data: string; driverData: string }>({
  dataType: () => 'uuid',
  fromDriver: (value) => value.replaceAll('-', ''),
});
export const spanId = customType<{ data: string; driverData: string }>({
  dataType: () => 'bigint',
  toDriver: (hex) => BigInt.asIntN(64, BigInt(`0x${hex}`)).toString(),
  fromDriver: (value) => BigInt.asUintN(64, BigInt(value)).toString(16).padStart(16, '0'),
});
export const bytes = customType<{ data: Uint8Array }>({ dataType: () => 'bytea' });

// oxlint-disable-next-line typescript/explicit-function-return-type, typescript/explicit-module-boundary-types -- Drizzle infers each table's rows from it
export const placeColumns = () => ({
  pod: text('pod'),
  namespace: text('namespace'),
  region: text('region'),
});
