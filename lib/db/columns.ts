import { customType } from 'drizzle-orm/pg-core';

/** Milliseconds since the epoch in the program, a timestamp in the database. */
export const instant = customType<{ data: number; driverData: string }>({
  dataType: () => 'timestamp with time zone',
  toDriver: (ms) => new Date(ms).toISOString(),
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
