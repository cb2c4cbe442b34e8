# A test fixture, with made-up people. It was written in format 1: never regenerate it.
version: 1
meetings:
  - date: 2026-03-02
    contact: team@example.org
    participants: [A, B]
    answers:
      partitioning.mig: {by: A, says: "Yes, on one host."}
      allocation.hosts: {by: B, says: By hand., draws: {placement: A spreadsheet}}
      provisioning: not known
      architecture: not known
      abstractions: not known
      usage: not known
      dashboards: not known
      allocation: not known
      quotas: not known
      preemption: not known
      partitioning: not known
confirmations:
  - {by: A, date: 2026-03-02, version: v4f1a523a}
  - {by: B, date: 2026-03-02, version: v4f1a523a}
shared:
  - {with: the team, date: 2026-03-02, version: v4f1a523a}
