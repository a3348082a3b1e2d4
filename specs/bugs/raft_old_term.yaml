# yaml-language-server: $schema=../../schema/spec.schema.json
description: Raft's Figure 8, among the runs in which every election is won. benches/raft_figure_8.yaml searches all runs.
model: ../../models/bugs/raft_old_term.act
bounds:
  - "forall s in Server: s.term <= History.leaders.len() + 1"
properties: leader_completeness
runs:
  # The whole search takes four times as long, so the built-in checks are left open.
  - expect:
      leader_completeness: violated
      assertion: unknown
      unhandled: unknown
      runtime: unknown
      deadlock: unknown
