# yaml-language-server: $schema=../../schema/spec.schema.json
description: Leader leases, with drifting clocks and a bounded delay.
model: ../../models/leader_lease.act
runs:
  - expect: {one_leader: holds, all_lead: holds}
  - params: {N: 4, Delay: 2, Drift: 2, Term: 5}
  - command: prove
    for_all: [N]
    expect: {one_leader: proved}
