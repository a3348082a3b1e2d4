# yaml-language-server: $schema=../schema/spec.schema.json
description: >
  A lock with leases. A client can stall past its lease and still write, so the store
  must refuse any write whose fencing token is older than one that it has seen.
params:
  Clients: 2
  Leases: 3
  Fencing: true
network: unordered
messages:
  Acquire:
  Granted: {token: int}
  Release: {token: int}
  Write: {token: int}
actors:
  Lock:
    vars:
      token: 0
    behaviors:
      Free:
        on:
          Acquire:
            from: c
            when: token < Leases
            do: token += 1; send Granted(token) to c; become Held
      Held:
        defer: Acquire
        on:
          Release(t): {when: t == token, do: become Free}
        actions:
          expire: become Free
    ignore: [Acquire, Release]
  Client:
    count: Clients
    behaviors:
      Idle:
        actions:
          ask: send Acquire to Lock; become Asking
      Asking:
        on:
          Granted(t): become Holding(t)
      "Holding(token: int)":
        actions:
          write:
            fair: true
            do: |
              send Write(token) to Store
              send Release(token) to Lock
              become Idle
  Store:
    vars:
      written: 0
    on:
      Write(t):
        when: "!Fencing || t >= written"
        do: written = t
    ignore: Write
steps:
  no_stale_write: Store.written >= old(Store.written)
reachable:
  two_think_they_hold_it: "count(c in Client: c is Holding) == 2"
runs:
  - expect: {no_stale_write: holds, two_think_they_hold_it: holds}
  - description: without fencing
    params: {Fencing: false}
    expect: {no_stale_write: violated}
