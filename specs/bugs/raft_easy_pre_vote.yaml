# yaml-language-server: $schema=../../schema/spec.schema.json
description: A server that was cut off deposes the leader.
model: ../../models/bugs/raft_easy_pre_vote.act
properties: [one_leader, undisturbed]
runs:
  - expect: {undisturbed: violated, one_leader: bounded}
