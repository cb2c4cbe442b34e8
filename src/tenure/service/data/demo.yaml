# The terms of `tenure serve --demo`. Times are short, so that there is something to watch; prices are made up.
pool:
  margin: 2s
  hosts:
    - {name: "a[1-2]", gpus: 8, model: H100, topology: {rack: a}}
    - {name: "b[1-2]", gpus: 8, model: H100, topology: {rack: b}}
    - {name: b3, gpus: 8, model: H100, topology: {rack: b}}
    - {name: batch, gpus: 0, labels: {scratch: nvme}}
    - {name: sealed, gpus: 0, labels: {enclave: sealed}}
    - {name: bench, gpus: 0, labels: {rig: arm}}
  fabrics:
    - name: rack-1
      slots: {batch: 2, sealed: 2}
      gpus: [{name: gpu-a, model: L40S, attached: batch}]
      timing: {detach: 2s, attach: 2s, ready: 2s}
      configurations: [{hosts: [batch, sealed], model: L40S, evidence: listed}]
    # Its Director loses the first commit, which leaves an effect for two operators to resolve.
    - name: rack-2
      slots: {bench: 1}
      gpus: [{name: gpu-b, model: A100}]
      timing: {detach: 2s, attach: 2s, ready: 2s}
      configurations: [{hosts: [bench], model: A100, evidence: listed}]
  prerequisites:
    - {name: burn-in, hosts: [b3], valid_for: 1d}
  maintenance:
    - {hosts: [b3], from: 5d, until: 5d12h}
contract:
  classes:
    reserved:
      start: {within: 15s, late_credit: 6.00}
      topology: {within: rack}
      preemption: never
      billing: {price: 2.40}
      sharing: {overflow: burst, lend_credit: 0.40}
    burst:
      start: best-effort
      topology: any
      preemption: {notice: 5s}
      billing: {price: 1.30, restart: credited}
      sharing: {borrow: true}
    reviewed:
      priority: 5
      start: best-effort
      topology: any
      preemption: {notice: 5s}
      billing: {price: 1.80, basis: accepted}
      sharing: {borrow: true}
      acceptance: {approver: reviewer}
    urgent:
      priority: 10
      start: {within: 30s}
      topology: {within: host}
      preemption: never
      billing: {price: 5.00}
      disposition: stop
  data:
    patient: {require: {enclave: sealed}}
  tenants:
    research: {classes: [burst]}
    robotics: {classes: [burst]}
    hospital: {classes: [urgent]}
    vision:
      reservations:
        - {class: reserved, blocks: 2, gpus: 8}
        - {name: deadline, class: reserved, blocks: 1, gpus: 8, from: 2d, until: 4d}
    speech:
      reservations: [{class: reserved, blocks: 1, gpus: 8}]
    interns: {classes: [burst, reviewed]}
