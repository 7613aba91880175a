/** P(X ≤ k) for X ~ Binomial(n, p). It sums outwards from the mode, so it cannot underflow and takes O(√n). */
export function binomialCdf(k: number, n: number, p: number): number {
  const mode = Math.min(n, Math.floor((n + 1) * p));
  const odds = p / (1 - p);
  let total = 0;
  let below = 0;
  const count = (x: number, weight: number): void => {
    total += weight;
    if (x <= k) below += weight;
  };
  for (let x = mode, weight = 1; x <= n && weight > 1e-30; weight *= ((n - x) / (x + 1)) * odds, x++)
    count(x, weight);
  for (let x = mode - 1, weight = 1; x >= 0 && weight > 1e-30; x--)
    count(x, (weight *= (x + 1) / (n - x) / odds));
  return below / total;
}
