# twin of tests/cases/environment/leader_lease.act
params:
  N: 3
  Delay: 1
  Drift: 1
  Term: 3
  Guard: 3
network:
  - fifo
  - fifo within Delay from Granter
messages:
  Request:
  Grant:
actors:
  Granter:
    timers: promised
    defer: Request when promised.is_running()
    on:
      Request:
        from: n
        do: promised.start(Term + Guard + (any -Drift..=Drift)); send Grant to n
  Node:
    count: N
    timers: [lease]
    vars:
      asked: false
    actions:
      ask:
        fair: true
        when: "!asked && !lease.is_running()"
        do: asked = true; send Request to Granter
    on:
      Grant: asked = false; lease.start(Term + (any -Drift..=Drift))
invariants:
  one_leader: "count(n in Node: n.lease.is_running()) <= 1"
ltl:
  all_lead: "forall n in Node: always(eventually(n.lease.is_running()))"
