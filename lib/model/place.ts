/** Where a server's process runs. These are the only resource attributes that are kept, beside its identity and version. */
export const PLACE_ATTRIBUTES = {
  pod: 'k8s.pod.name',
  namespace: 'k8s.namespace.name',
  region: 'cloud.region',
} as const;

export type Place = Record<keyof typeof PLACE_ATTRIBUTES, string | null>;
export const PLACE_KEYS = ['pod', 'namespace', 'region'] as const;
export const NO_PLACE: Place = { pod: null, namespace: null, region: null };
