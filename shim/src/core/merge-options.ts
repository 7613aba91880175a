import { isObject } from '../checks.js';
import { withoutUndefined } from '../collections.js';

type Options = Record<string, unknown>;

/** An auto limit is one value, and any other object is a group of settings. */
const isGroup = (value: unknown): value is Options => isObject(value) && (value as Options).auto !== true;

function mergeGroups(earlier: Options, later: Options): Options {
  const merged = Object.entries(withoutUndefined(later)).map(([key, value]) => {
    const before = Object.hasOwn(earlier, key) ? earlier[key] : undefined;
    return [key, isGroup(before) && isGroup(value) ? mergeGroups(before, value) : value];
  });
  return { ...earlier, ...(Object.fromEntries(merged) as Options) };
}

function mergeJobs(earlier: Options[], later: unknown[]): unknown[] {
  const twinOf = (job: Options): unknown => later.find((one) => isGroup(one) && one.name === job.name);
  const twins = earlier.map(twinOf);
  return [
    ...earlier.map((job, at) => mergeGroups(job, (twins[at] ?? {}) as Options)),
    ...later.filter((job) => !twins.includes(job)),
  ];
}

/** Adds the options of a second call to those of the first, so that it drops nothing that it does not name. */
export function mergeOptions<All extends object>(earlier: All | undefined, later: object): All {
  if (!earlier || !isGroup(later)) return later as All;
  const merged = mergeGroups(earlier as Options, later);
  const { jobs } = earlier as Options;
  if (Array.isArray(jobs) && Array.isArray(later.jobs))
    merged.jobs = mergeJobs(jobs as Options[], later.jobs);
  return merged as All;
}
