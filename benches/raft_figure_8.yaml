# yaml-language-server: $schema=../schema/spec.schema.json
description: Raft's Figure 8, on three servers that may all campaign at any time.
model: ../models/bugs/raft_old_term.act
properties: leader_completeness
runs:
  - expect: {leader_completeness: violated, assertion: unknown, unhandled: unknown, runtime: unknown, deadlock: unknown}
