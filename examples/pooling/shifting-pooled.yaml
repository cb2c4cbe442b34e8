# Demand is all in the enclave, and then all outside it.
pool: pooled.yaml
contract: contract.yaml
jobs: shifting.csv
