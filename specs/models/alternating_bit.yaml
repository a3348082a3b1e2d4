# yaml-language-server: $schema=../../schema/spec.schema.json
description: The alternating bit.
model: ../../models/alternating_bit.act
runs:
  - expect: {in_step: holds, delivers_all: holds, repeats: holds}
  - command: prove
    for_all: [Items]
    expect: {in_step: proved}
