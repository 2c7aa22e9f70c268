// Where a graph's operators go: in layers, so that channels run one way, and in lanes across each layer.

/**
 * `names` come upstream first. Gives each a place {layer, lane}, and each channel the places that it passes through:
 * one that skips a layer has a lane of its own there, and so never runs behind an operator.
 */
export function arrange(names, channels) {
  const forward = channels.filter((channel) => !channel.feedback);
  const places = layered(names, forward);
  const routes = new Map(
    forward.map((channel) => [channel, route(places.get(channel.source), places.get(channel.target))]),
  );
  const all = [...new Set([...places.values(), ...[...routes.values()].flat()])];
  const layers = Math.max(...all.map((place) => place.layer)) + 1;
  for (let layer = 0; layer < layers; layer++) spread(all.filter((place) => place.layer === layer));
  const first = Math.min(...all.map((place) => place.lane));
  for (const place of all) place.lane -= first;
  return { places, routes, layers, lanes: Math.max(...all.map((place) => place.lane)) + 1 };
}

function layered(names, channels) {
  const places = new Map(names.map((name) => [name, { layer: 0, lane: 0, breadth: 1, feeders: [] }]));
  const layersAt = (end, other, name) =>
    channels.filter((channel) => channel[end] === name).map((channel) => places.get(channel[other]).layer);
  for (const name of names) places.get(name).layer = Math.max(-1, ...layersAt("target", "source", name)) + 1;
  for (const name of names) {
    const readers = layersAt("source", "target", name);
    if (places.get(name).layer === 0 && readers.length) places.get(name).layer = Math.min(...readers) - 1;
  }
  return places;
}

function route(source, target) {
  const places = [source];
  for (let layer = source.layer + 1; layer < target.layer; layer++) {
    places.push({ layer, lane: 0, breadth: 0.25, feeders: [places.at(-1)] });
  }
  target.feeders.push(places.at(-1));
  return [...places, target];
}

/** Each goes level with its feeders as far as there is room, and then the layer is centred on them. */
function spread(places) {
  const mean = (values) => values.reduce((total, value) => total + value, 0) / (values.length || 1);
  const wish = (place) => mean(place.feeders.map((feeder) => feeder.lane));
  places.sort((one, other) => wish(one) - wish(other));
  places.forEach((place, index) => {
    const before = places[index - 1];
    place.lane = Math.max(wish(place), before ? before.lane + (before.breadth + place.breadth) / 2 : -Infinity);
  });
  const drift = mean(places.map((place) => place.lane - wish(place)));
  for (const place of places) place.lane -= drift;
}
