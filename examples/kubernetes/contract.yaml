# Research has reserved 8 GPUs. The interns borrow them while they are idle. Prices are made up.
# Give it to the chart: --set-file terms=examples/kubernetes/contract.yaml
currency: USD
classes:
  reserved:
    start: {within: 5m, late_credit: 6.00}
    topology: any
    preemption: never
    billing: {price: 2.40}
    sharing: {overflow: burst, lend_credit: 0.40}
  burst:
    start: best-effort
    topology: any
    preemption: {notice: 2m}
    billing: {price: 1.30}
    sharing: {borrow: true}
tenants:
  research:
    reservations: [{class: reserved, blocks: 1, gpus: 8, until: 30d}]
  interns: {classes: [burst]}
