# yaml-language-server: $schema=../../schema/spec.schema.json
description: Paxos with a proposer that ignores earlier votes.
model: ../../models/bugs/paxos_ignores_votes.act
runs:
  - expect: {agreement: violated}
