# yaml-language-server: $schema=../schema/spec.schema.json
description: A rolling deployment that keeps enough replicas serving, as a plain state machine.
params:
  Replicas: 4
  Budget: 1
  CountsStarting: true     # the flaw: a replica that is still starting is taken to be available
types:
  Pod: opaque Replicas
  Phase: [Old, Draining, Starting, New]
vars:
  phase: "{p: Old for p in Pod}"
functions: |
  fn down() -> int = count(p in Pod: phase[p] == Draining || CountsStarting && phase[p] == Starting)
actions:
  drain(p in Pod):
    fair: true
    when: phase[p] == Old && down() < Budget
    do: phase[p] = Draining
  replace(p in Pod):
    fair: true
    when: phase[p] == Draining
    do: phase[p] = Starting
  pass_health_check(p in Pod):
    fair: true
    when: phase[p] == Starting
    do: phase[p] = New
invariants:
  available: "count(p in Pod: phase[p] is Old | New) >= Replicas - Budget"
ltl:
  finishes: "eventually(forall p in Pod: phase[p] == New)"
runs:
  - expect: {available: holds, finishes: holds}
  - params: {Replicas: 6, Budget: 2}
  - description: starting counts as available
    params: {CountsStarting: false}
    expect: {available: violated}
