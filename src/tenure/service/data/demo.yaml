# The terms of `tenure serve --demo`. Times are short, so that there is something to watch; prices are made up.
pool:
  margin: 2s
  hosts:
    - {name: "a[1-2]", gpus: 8, model: H100, topology: {rack: a}}
    - {name: "b[1-2]", gpus: 8, model: H100, topology: {rack: b}}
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
      start: best-effort
      topology: any
      preemption: {notice: 5s}
      billing: {price: 1.80, basis: accepted}
      sharing: {borrow: true}
      acceptance: {approver: reviewer}
  tenants:
    vision:
      reservations: [{class: reserved, blocks: 2, gpus: 8}]
    speech:
      reservations: [{class: reserved, blocks: 1, gpus: 8}]
    interns: {classes: [burst, reviewed]}
