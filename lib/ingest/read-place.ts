import { type Place, PLACE_ATTRIBUTES } from '../model/place';
import type { Attributes } from './otlp/span';
import { label } from './values';

// A request's spans share one resource.
let last: { resource: Attributes; place: Place } | undefined;

export function placeOf(resource: Attributes): Place {
  if (last?.resource !== resource) {
    const { pod, namespace, region } = PLACE_ATTRIBUTES;
    last = {
      resource,
      place: {
        pod: label(resource, pod),
        namespace: label(resource, namespace),
        region: label(resource, region),
      },
    };
  }
  return last.place;
}
