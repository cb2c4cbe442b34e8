// Unpacks the map, which is sent as a letter for each GPU.

import { get } from "../../core/api.js";
import { GPU_STATES } from "./states.js";

/** Each host's `gpus` are its fixed ones, and then the pooled ones that are attached to it. */
export async function loadMap(query) {
  const map = await get("/v1/map", query);
  const pooled = map.fabrics.flatMap((fabric) =>
    fabric.gpus.map((gpu) => ({
      ...gpu,
      fabric: fabric.name,
      state: GPU_STATES[gpu.state],
      holder: map.holders[gpu.holder],
    })),
  );
  const attached = Map.groupBy(pooled, (gpu) => gpu.attached);
  const fixed = (host) => (letter, index) => ({
    name: host.names?.[index] ?? `${host.name}/${index}`,
    model: host.model,
    state: GPU_STATES[letter],
    holder: map.holders[host.holders[index]],
  });
  const hosts = map.hosts.map((host) => ({
    ...host,
    gpus: [...Array.from(host.gpus, fixed(host)), ...(attached.get(host.name) ?? [])],
  }));
  return { levels: map.levels, counts: map.counts, hosts, pooled };
}
