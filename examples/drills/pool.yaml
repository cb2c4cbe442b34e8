# Four hosts under two leaf switches.
margin: 2s
hosts:
  - {name: "n[1-2]", gpus: 8, model: H100, topology: {leaf: leaf1}}
  - {name: "n[3-4]", gpus: 8, model: H100, topology: {leaf: leaf2}}
