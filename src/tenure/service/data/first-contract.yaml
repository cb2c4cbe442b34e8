# What `tenure serve` begins with when it is given no terms. `tenure apply` changes them.
classes:
  standard: {start: best-effort, topology: any, preemption: never, billing: {price: 0}}
  burst:
    start: best-effort
    topology: any
    preemption: {notice: 2m}
    billing: {price: 0}
    sharing: {borrow: true}
  reserved:
    start: {within: 5m}
    topology: any
    preemption: never
    billing: {price: 0}
    sharing: {overflow: burst}
tenants:
  default: {}
