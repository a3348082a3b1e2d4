# yaml-language-server: $schema=../schema/spec.schema.json
description: A replicated counter. It keeps in step, unless the network loses an increment.
params:
  Limit: 3
network: fifo
messages:
  Inc:
  Seen: {total: int}
actors:
  Primary:
    vars:
      counter: 0
      heard: Set<Backup> = {}
    actions:
      increment:
        when: counter < Limit
        do: |
          counter += 1
          send Inc to Backup
    on:
      Seen(t):
        from: b
        do: if t == Limit { heard += {b} }
  Backup:
    count: 2
    vars:
      counter: 0
    on:
      Inc: counter += 1; send Seen(counter) to Primary
invariants:
  in_step: "forall b in Backup: Primary.counter == b.counter + count(Inc in b.inbox)"
ltl:
  catches_up: "always(eventually(forall b in Backup: b.counter == Primary.counter))"
runs:
  - expect: {in_step: holds, catches_up: holds}
  - command: prove
    for_all: Limit
    expect: {in_step: proved}
  - description: a lossy link
    network: fifo lossy
    expect: {in_step: violated, catches_up: violated}
