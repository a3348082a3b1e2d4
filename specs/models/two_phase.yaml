# yaml-language-server: $schema=../../schema/spec.schema.json
description: Two-phase commit.
model: ../../models/two_phase.act
runs:
  - expect: {consistent: holds, all_decide: holds, commits: holds}
  - params: {N: 7}
  - command: prove
    for_all: [N]
    expect: {consistent: proved}
