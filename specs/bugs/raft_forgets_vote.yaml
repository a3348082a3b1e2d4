# yaml-language-server: $schema=../../schema/spec.schema.json
description: Raft with a vote that a restart forgets.
model: ../../models/bugs/raft_forgets_vote.act
runs:
  - expect: {one_leader: violated}
