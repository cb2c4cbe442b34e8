# Demand is even between the two hosts throughout.
pool: pooled.yaml
contract: contract.yaml
jobs: steady.csv
