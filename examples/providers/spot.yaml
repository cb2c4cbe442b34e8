# The lowest rate. Training is stopped without warning, and the tenant pays for the work that is lost.
pool: pool.yaml
jobs: jobs.csv
contract:
  classes:
    training:
      start: best-effort
      topology: any
      preemption: {notice: 0s}
      billing: {price: 1.50}
    urgent:
      priority: 1
      start: best-effort
      topology: any
      preemption: never
      billing: {price: 1.50}
  tenants:
    research: {classes: [training]}
    product: {classes: [urgent]}
