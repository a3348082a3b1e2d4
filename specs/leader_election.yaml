# yaml-language-server: $schema=../schema/spec.schema.json
description: Chang–Roberts election. Every node can always still learn the leader, unless a message is lost.
model: ../models/chang_roberts.act
params: {N: 3}
ctl:
  stays_agreed: "AG((forall n in Node: n is Done) ==> AG(forall a, b in Node: a is Done(x) && b is Done(y) && x == y))"
expect: {largest_wins: holds, can_finish: holds, stays_agreed: holds}
runs:
  - description: three nodes
  - params: {N: 5}
  - description: a lossy ring
    network: fifo lossy
    expect: {can_finish: violated, all_learn: violated}
