# yaml-language-server: $schema=../../schema/spec.schema.json
description: Raft, with log replication and a restart.
model: ../../models/raft.act
runs:
  - expect: {election_safety: bounded, leader_append_only: bounded, log_matching: bounded, leader_completeness: bounded, state_machine_safety: bounded, followers_catch_up: bounded, all_commit: holds}
  - description: two entries, in one term
    params: {MaxTerm: 1, MaxLog: 2, Restarts: 0}
    network: unordered lossy duplicating
    properties: [election_safety, leader_append_only, log_matching, leader_completeness, state_machine_safety]
    expect: {election_safety: bounded, leader_append_only: bounded, log_matching: bounded, leader_completeness: bounded, state_machine_safety: bounded}
  - description: liveness, with loss
    params: {MaxTerm: 1, Restarts: 0}
    network: unordered lossy duplicating
    expect: {followers_catch_up: bounded}
