# Eight GPUs, four fixed in each host.
hosts:
  - {name: enclave-1, gpus: 4, model: L40S, labels: {zone: enclave}}
  - {name: open-1, gpus: 4, model: L40S, labels: {zone: open}}
