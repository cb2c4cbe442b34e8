# Made-up figures: put in your own. Hardware is charged for as long as the workload keeps the pool.
currency: USD
all:
  hardware: {low: 0.85, high: 0.95, per: pool-gpu-hour}
  power: {low: 0.04, high: 0.06, per: held-gpu-hour}
packets:
  pooled:
    fabric: {low: 0.06, high: 0.12, per: pool-gpu-hour}
    licences: {low: 0.02, high: 0.04, per: pool-gpu-hour}
    staff: {low: 0.60, high: 1.00, per: hour}
    moves: {low: 0, high: 0.10, per: move}
  fixed:
    fabric: 0
    licences: 0
    staff: {low: 0.50, high: 0.80, per: hour}
