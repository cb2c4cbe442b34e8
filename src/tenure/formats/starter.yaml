# A Tenure scenario: the GPUs, what is promised about them, and the jobs that come.
#
#   tenure check scenario.yaml                   can every promise be kept?
#   tenure terms scenario.yaml                   the table that a tenant signs
#   tenure rehearse scenario.yaml --out results  who gets what, and who pays what
#
# Any time is an offset from `start` (90m, 1h30m, 2d) or a timestamp.
start: 2026-01-01T00:00:00Z

# Each of pool, contract and jobs may be the path of a file instead. Jobs may be a CSV table.
pool:
  handover: 30s                       # from a job seen gone until its GPUs can start the next
  hosts:
    - name: h[1-2]                    # a range: h1 and h2
      gpus: 8
      model: H100
      topology: {rack: r1}            # levels of your choosing, widest first
    - name: h[3-4]
      gpus: 8
      model: H100
      topology: {rack: r2}
  # maintenance: [{hosts: [h4], from: 6h, until: 8h}]

contract:
  currency: USD
  classes:                            # every class states all four promises
    reserved:
      start: {within: 5m, late_credit: 6.00}      # 1. how soon a job runs, and the credit per GPU-hour late
      topology: {within: rack}                    # 2. how close together its GPUs are
      preemption: never                           # 3. whether it can be stopped
      billing: {price: 2.00}                      # 4. what a GPU-hour costs
      sharing: {lend: true, overflow: burst}      # idle GPUs are lent; jobs that do not fit may run as burst
    burst:
      start: best-effort
      topology: any
      preemption: {notice: 2m}                    # notice + handover must fit in the lender's 5m
      billing: {price: 1.20, restart: credited}
      sharing: {borrow: true}
  tenants:
    research:
      reservations:                   # two blocks of 8 GPUs, each block on one host
        - {class: reserved, blocks: 2, gpus: 8, from: 0h, until: 4h}
        # For office hours only, add: recurs: {days: weekdays, hours: "09:00-17:00", zone: Europe/Berlin}
    students:
      classes: [burst]
      max_gpus: 32

# The students fill the pool. An hour later research claims its rack, and the jobs there save and leave.
# runtime and checkpoint describe the simulated application. The allocator never sees them.
jobs:
  - name: sweep-1
    tenant: students
    class: burst
    at: 0s
    gpus: 8
    runtime: 2h
    checkpoint: &saves {every: 30m, takes: 1m, restore: 3m, on_notice: true}
  - {name: sweep-2, tenant: students, class: burst, at: 0s, gpus: 8, runtime: 2h, checkpoint: *saves}
  - {name: sweep-3, tenant: students, class: burst, at: 5m, gpus: 8, runtime: 2h, checkpoint: *saves}
  - {name: sweep-4, tenant: students, class: burst, at: 5m, gpus: 8, runtime: 2h, checkpoint: *saves}
  - {name: train, tenant: research, class: reserved, at: 1h, workers: 2, gpus: 8, runtime: 90m}

faults:
  # - {kind: host_down, host: h1, at: 90m, for: 10m}
