# yaml-language-server: $schema=../../schema/spec.schema.json
description: Dolev–Klawe–Rodeh election.
model: ../../models/dolev_klawe_rodeh.act
runs:
  - expect: {largest_wins: holds, one_announces: holds, all_learn: holds, adopts: holds}
  - params: {N: 6}
  - description: it needs links that keep order
    network: unordered
    expect: {unhandled: violated, deadlock: violated, largest_wins: violated, all_learn: violated}
