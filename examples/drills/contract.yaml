# Terms in seconds, so that a drill of them takes a minute. The prices are made up, and 60 times the usual,
# so that a minute is billed like an hour.
classes:
  reserved:
    start: {within: 15s}
    topology: {within: leaf}
    preemption: never
    billing: {price: 120.00}
  burst:
    start: best-effort
    topology: any
    preemption: {notice: 5s}
    billing: {price: 72.00}
    sharing: {borrow: true}
tenants:
  owner:
    reservations: [{class: reserved, blocks: 2, gpus: 8}]
  guest: {classes: [burst]}
