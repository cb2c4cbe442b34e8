# The owner of a reservation returns twice: to a pool whose free hosts are scattered, then to a full one.
pool: pool.yaml
contract: contract.yaml
jobs:
  - &saver
    name: saver-1
    tenant: guest
    class: burst
    gpus: 8
    runtime: 30s
    checkpoint: {takes: 1s, restore: 1s, on_notice: true}
  - {name: short-1, tenant: guest, class: burst, gpus: 8, runtime: 3s}
  - &stayer
    name: stayer-1
    tenant: guest
    class: burst
    gpus: 8
    runtime: 30s
    checkpoint: {every: 8s, takes: 1s, restore: 1s}
  - {name: short-2, tenant: guest, class: burst, gpus: 8, runtime: 3s}
  - &owner {name: owner-1, tenant: owner, class: reserved, at: 7s, workers: 2, gpus: 8, runtime: 3s}
  - {<<: *stayer, name: stayer-2, at: 18s, runtime: 18s}
  - {<<: *saver, name: saver-2, at: 18s, runtime: 18s}
  - {<<: *owner, name: owner-2, at: 26s}
