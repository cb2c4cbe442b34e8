# Demand is all in the enclave, and then all outside it.
pool: fixed.yaml
contract: contract.yaml
jobs: shifting.csv
