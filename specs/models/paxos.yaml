# yaml-language-server: $schema=../../schema/spec.schema.json
description: Single-decree Paxos.
model: ../../models/paxos.act
runs:
  - expect: {agreement: holds, decides: holds, adopts: holds}
  - params: {Proposers: 3}
    network: unordered lossy
    properties: agreement
    expect: {agreement: holds}
  - command: prove
    for_all: [Acceptors, Proposers]
    expect: {agreement: proved}
