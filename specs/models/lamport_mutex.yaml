# yaml-language-server: $schema=../../schema/spec.schema.json
description: Lamport's mutual exclusion.
model: ../../models/lamport_mutex.act
runs:
  - expect: {exclusive: bounded, no_starvation: bounded, contended: holds}
  - command: prove
    for_all: [N, MaxClock]
    expect: {exclusive: proved}
