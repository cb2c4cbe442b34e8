# What each target calls the contract's tenants and classes. Whatever is left out goes by its own name.
slurm:
  folder: /shared/drills
  tenants:
    owner: {account: research}
    guest: {account: students, through: [sudo, -u, guest]}
  classes:
    reserved: {qos: high, options: ["--constraint=[leaf1|leaf2]"]}
    burst: {qos: scavenger}
  host_down: [sudo, scontrol, update, "NodeName={host}", State=DOWN, Reason=drill]
  host_up: [sudo, scontrol, update, "NodeName={host}", State=RESUME]
kubernetes:
  context: test-pool
  image: python:3.12-slim
  tenants:
    owner: {namespace: research}
    guest: {namespace: students}
  classes:
    reserved: {priority_class: high, topology_key: example.com/leaf}
    burst: {priority_class: low, grace: 5s}
tenure:
  url: https://tenure.example.com:8642
  tenants:
    owner: {tenant: research, token_file: research.token}
    guest: {tenant: students, token_file: students.token}
