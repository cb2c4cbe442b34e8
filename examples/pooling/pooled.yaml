# The same eight GPUs on a fabric, which can give all of them to either host.
hosts:
  - {name: enclave-1, gpus: 0, labels: {zone: enclave}}
  - {name: open-1, gpus: 0, labels: {zone: open}}
fabrics:
  - name: f1
    slots: {enclave-1: 8, open-1: 8}
    gpus:
      - {name: gpu0, model: L40S, attached: enclave-1}
      - {name: gpu1, model: L40S, attached: enclave-1}
      - {name: gpu2, model: L40S, attached: enclave-1}
      - {name: gpu3, model: L40S, attached: enclave-1}
      - {name: gpu4, model: L40S, attached: open-1}
      - {name: gpu5, model: L40S, attached: open-1}
      - {name: gpu6, model: L40S, attached: open-1}
      - {name: gpu7, model: L40S, attached: open-1}
    timing: {detach: 30s, attach: 30s, ready: 60s}
    configurations: [{hosts: [enclave-1, open-1], model: L40S, evidence: qualified}]
