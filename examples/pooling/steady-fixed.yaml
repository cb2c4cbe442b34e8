# Demand is even between the two hosts throughout.
pool: fixed.yaml
contract: contract.yaml
jobs: steady.csv
