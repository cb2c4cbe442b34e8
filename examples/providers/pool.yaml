# The shared pool of the spot and by-result providers.
hosts:
  - {name: "h[1-2]", gpus: 8, model: H100, topology: {rack: r1}}
  - {name: "h[3-4]", gpus: 8, model: H100, topology: {rack: r2}}
