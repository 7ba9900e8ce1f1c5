// Stands in for `Map.groupBy`, which Node 20 and older browsers lack.

/**
 * In the order in which each key first comes. Items whose key is `null` are left out.
 * @template T, Key
 * @param {T[]} items
 * @param {(item: T) => Key | null} keyOf
 */
export function groupBy(items, keyOf) {
  /** @type {Map<Key, T[]>} */
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (key !== null && !groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}
