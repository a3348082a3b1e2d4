# yaml-language-server: $schema=../../schema/spec.schema.json
description: A grow-only counter.
model: ../../models/crdt_counter.act
runs:
  - expect: {never_ahead: holds, only_grows: holds, converges: holds, counts_all: holds}
  - params: {N: 2, Increments: 2}
    network: unordered lossy duplicating
    expect: {converges: holds}
  - command: prove
    for_all: [N, Increments]
    expect: {merge_commutes: proved, merge_associates: proved, merge_is_idempotent: proved, merge_is_above: proved, never_ahead: proved, only_grows: proved}
