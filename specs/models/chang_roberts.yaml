# yaml-language-server: $schema=../../schema/spec.schema.json
description: Chang–Roberts election.
model: ../../models/chang_roberts.act
runs:
  - expect: {largest_wins: holds, all_learn: holds, elects: holds, can_finish: holds}
  - params: {N: 6}
    properties: [largest_wins, all_learn]
    expect: {largest_wins: holds, all_learn: holds}
  - command: prove
    for_all: [N]
    expect: {largest_wins: proved}
