# yaml-language-server: $schema=../../schema/spec.schema.json
description: Raft's elections with timers and the pre-vote, across a partition.
model: ../../models/raft_pre_vote.act
runs:
  - expect: {one_leader: holds, undisturbed: holds, all_follow: holds}
  - description: any split
    params: {CutsOffLeader: true}
    properties: [one_leader, takes_over]
    expect: {one_leader: bounded, takes_over: holds}
