# yaml-language-server: $schema=../../schema/spec.schema.json
description: Raft's election.
model: ../../models/raft_election.act
runs:
  - expect: {one_leader: bounded, lone_candidate_wins: bounded, takes_over: holds}
  - network: unordered lossy duplicating
    properties: [one_leader, lone_candidate_wins]
    expect: {one_leader: bounded, lone_candidate_wins: bounded}
  - command: prove
    for_all: [N, MaxTerm]
    expect: {one_leader: proved}
