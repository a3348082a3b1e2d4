# yaml-language-server: $schema=../schema/spec.schema.json
description: How far Raft can be exhausted.
model: ../models/raft.act
network: unordered lossy duplicating
properties: [election_safety, leader_append_only, log_matching, leader_completeness, state_machine_safety]
expect: {election_safety: bounded, leader_append_only: bounded, log_matching: bounded, leader_completeness: bounded, state_machine_safety: bounded}
runs:
  - params: {MaxTerm: 3, MaxLog: 1}
  - params: {MaxTerm: 2, MaxLog: 2}
  - params: {MaxTerm: 4, MaxLog: 1}
  - params: {MaxTerm: 3, MaxLog: 2}
  - params: {MaxTerm: 5, MaxLog: 1}
  - params: {MaxTerm: 4, MaxLog: 2}
  - params: {N: 5, MaxTerm: 1, MaxLog: 1}
  - params: {N: 5, MaxTerm: 3, MaxLog: 0}
  - params: {N: 5, MaxTerm: 2, MaxLog: 1}
