# yaml-language-server: $schema=../../schema/spec.schema.json
description: Multi-Paxos.
model: ../../models/multi_paxos.act
runs:
  - expect: {agreement: holds, fills_the_log: holds, mixes: holds}
