# The highest rate. Training is warned in time to save its work, and only accepted work is paid for.
pool: pool.yaml
jobs: jobs.csv
contract:
  classes:
    training:
      start: best-effort
      topology: {within: rack}
      preemption: {notice: 5m}
      billing: {price: 2.10, basis: accepted}
    urgent:
      priority: 1
      start: {within: 6m}
      topology: any
      preemption: never
      billing: {price: 2.10, basis: accepted}
  tenants:
    research: {classes: [training]}
    product: {classes: [urgent]}
