# What an AI model may do. What is not listed is not allowed.
#   tenure token create planner --role model --rails examples/rails.yaml --valid-for 30d
actions: [read_jobs, read_terms, read_reservations, quote, submit, cancel]
tenants: [research]
classes: [burst]
data: []               # work that names no data class needs none
gpus: 8                # at once
spend: 500             # in all, in the contract's currency
preemptions: 0         # notices that it may cause, in all
calls_a_minute: 60
approval: [submit]     # these wait for a person. Default: all
