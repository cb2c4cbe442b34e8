# Private hosts for a day. Nothing is interrupted, and every hour is paid for, used or not.
pool:
  hosts: [{name: "h[1-7]", gpus: 8, model: H100}]
jobs: jobs.csv
contract:
  classes:
    training:
      start: {within: 1m}
      topology: any
      preemption: never
      billing: {price: 1.70}
    urgent:
      start: {within: 1m}
      topology: any
      preemption: never
      billing: {price: 1.70}
  tenants:
    research:
      reservations: [{class: training, blocks: 4, gpus: 8, from: 0h, until: 24h}]
    product:
      reservations: [{class: urgent, blocks: 3, gpus: 8, from: 0h, until: 24h}]
