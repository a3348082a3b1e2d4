# yaml-language-server: $schema=../../schema/spec.schema.json
description: Raft implements a log that only grows.
model: ../../models/raft_refines.act
properties: is_a_log
runs:
  - expect: {is_a_log: bounded}
  - params: {MaxTerm: 1, MaxLog: 2}
    expect: {is_a_log: bounded}
