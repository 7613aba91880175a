// The proxy agents' logging and Kerberos support are left out of the shim, since neither works in an application's ESM bundle.
export default () => () => {};
export const createNegotiateAuth = undefined;
