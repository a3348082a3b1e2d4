# yaml-language-server: $schema=../../schema/spec.schema.json
description: A counter and its copy.
model: ../../models/counter.act
runs:
  - expect: {never_ahead: bounded, in_step: bounded, catches_up: bounded}
  - network: fifo lossy
    expect: {in_step: violated, catches_up: violated}
  - command: prove
    expect: {never_ahead: proved, in_step: proved}
