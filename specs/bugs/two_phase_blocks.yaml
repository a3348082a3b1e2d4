# yaml-language-server: $schema=../../schema/spec.schema.json
description: Two-phase commit with a coordinator that crashes.
model: ../../models/bugs/two_phase_blocks.act
runs:
  - expect: {consistent: holds, all_decide: violated}
