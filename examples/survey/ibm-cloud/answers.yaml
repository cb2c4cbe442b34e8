# What the team said. This file is yours: collecting again keeps it.
#   says       the answer, or "not known". Begin with Yes, No or a count where the question has one.
#   by         the participant who said it.
#   draws      optional boxes for the diagram, such as {placement: Our scheduler}.
#              The layers are request, admission, placement, software, hardware, monitoring.
#   disputes   optional: the id of a finding that the answer contradicts.
# To mark all that is left of a topic, write, say, `partitioning: not known` among the answers.
version: 1
meetings:
  - date:             # YYYY-MM-DD
    contact:          # how to reach the team afterwards
    participants: []  # from the team that runs the estate, such as [Full Name, Full Name]
    interviewers: []
    answers:
      # Sources disagree: Whether H200 servers can join a cluster network. Which is right?
      architecture.network.conflict-68c07e:
        by: ""
        says: ""
      # Which accounts, regions and clusters does this survey cover, and how many GPUs of each model do they
      # hold?
      provisioning.inventory:
        by: ""
        says: ""
      # How long do allowlisting and a quota increase take in practice, and how long until the servers can be
      # had?
      provisioning.lead-time:
        by: ""
        says: ""
      # How does a GPU reach a virtual server (passthrough or otherwise), and can two customers' GPU servers
      # share a host?
      architecture.below:
        by: ""
        says: ""
      # Where does an account see how many GPUs it holds, now and in the past, and which team holds them?
      usage.held:
        by: ""
        says: ""
      # Who sees the GPU dashboard, and can a customer see free GPU capacity in a zone before ordering?
      dashboards.audience:
        by: ""
        says: ""
      # How is the physical host chosen, and can a group of GPU servers be placed close together, all or none?
      allocation.hosts:
        by: ""
        says: ""
      # Are GPU servers live-migrated for maintenance, and what happens when one GPU fails but its host does
      # not?
      allocation.failure:
        by: ""
        says: ""
      # When a zone is short of GPUs, is there a rule that decides which account gets them?
      quotas.fairness:
        by: ""
        says: ""
      # Who decides on a request for more GPU quota or for allowlisting, and on what grounds?
      quotas.exceptions:
        by: ""
        says: ""
      # How are spot servers chosen for preemption, how often does it happen, and is anything refunded?
      preemption.terms:
        by: ""
        says: ""
      # Is MIG supported on the A100, H100, H200 and B300 profiles, and do customers use it?
      partitioning.mig:
        by: ""
        says: ""
      # Are time-slicing or MPS supported when a customer turns them on in the GPU Operator?
      partitioning.sharing:
        by: ""
        says: ""
      # Is any change to partitioning or sharing planned?
      partitioning.plans:
        by: ""
        says: ""

# `tenure survey status` gives the version of the summary, and the lines to add here.
confirmations:
shared:
