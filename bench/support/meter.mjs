/** Preloaded into a measured process, it reports that process's CPU time and memory when asked, and ends with its parent. */
process.on('message', (collects) => {
  if (collects) globalThis.gc();
  const [{ user, system }, { rss, heapUsed }] = [process.cpuUsage(), process.memoryUsage()];
  process.send({ cpuUs: user + system, residentMb: rss / 2 ** 20, heapMb: heapUsed / 2 ** 20 });
});
process.on('disconnect', () => process.exit());
