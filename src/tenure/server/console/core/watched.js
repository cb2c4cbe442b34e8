// A value that others can watch.

export function watched(value) {
  const changes = new EventTarget();
  return {
    get: () => value,
    set(next) {
      if (next === value) return;
      value = next;
      changes.dispatchEvent(new Event("change"));
    },
    /** Until `signal` aborts, if there is one. */
    watch: (listener, signal) => changes.addEventListener("change", () => listener(value), { signal }),
  };
}
