# yaml-language-server: $schema=../schema/spec.schema.json
description: A gate for CI. Small sizes are exhausted, and a large one is sampled.
model: ../models/two_phase.act
max_time: 2m
runs:
  - matrix: {N: 2..=4}
    max_states: 100000
    strict: true
  - command: simulate
    params: {N: 8}
    seed: 3
    max_time: 1s
    expect: {assertion: unknown}
