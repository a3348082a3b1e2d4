# yaml-language-server: $schema=../../schema/spec.schema.json
description: Raft's Figure 8 as its clients see it, among the runs in which every election is won.
model: ../../models/bugs/raft_rewrites_log.act
bounds:
  - "forall s in Server: s.term <= History.leaders.len() + 1"
properties: is_a_log
runs:
  # The built-in checks are left open, so that the search ends at the violation.
  - expect: {is_a_log: violated, assertion: unknown, unhandled: unknown, runtime: unknown, deadlock: unknown}
