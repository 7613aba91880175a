/** @type {import('next').NextConfig} */
export default {
  agentRules: false,
  poweredByHeader: false,
  // On loopback it only costs time.
  compress: false,
  images: { unoptimized: true },
  // `npm test` checks the types once, for all of the code.
  typescript: { ignoreBuildErrors: true },
  turbopack: { root: import.meta.dirname },
};
