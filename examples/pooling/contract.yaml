# Patient data stays in the enclave, and work that needs the internet stays out of it.
classes:
  batch:
    start: best-effort
    topology: {within: host}
    preemption: never
    billing: {price: 1.20}
data:
  patient: {require: {zone: enclave}}
  web: {require: {zone: open}}
tenants:
  clinic: {}
  lab: {}
