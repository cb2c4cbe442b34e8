// Unpacks the data that the report carries.

import { byId } from "./dom.js";
import { readPayload } from "./payload.js";

async function unpack() {
  const binary = atob(byId("data").textContent);
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < binary.length; index++) bytes[index] = binary.charCodeAt(index);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

export const data = await unpack();
export const { text, jobs, storyOf, invoices, drawn } = readPayload(data);
