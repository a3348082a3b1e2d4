# twin of tests/cases/protocols/two_phase.act
params:
  N: int = 3 where N >= 1
network: unordered duplicating
messages: {Prepared: , Commit: , Abort: }
types:
  Phase: [Working, Ready, Committed, Aborted]
  Outcome: [Open, DidCommit, DidAbort]
actors:
  Coordinator:
    vars: {outcome: Open, ready: "Set<Participant> = {}"}
    on:
      Prepared: {from: p, when: outcome == Open, do: 'ready += {p}'}
    ignore: Prepared
    actions:
      commit:
        when: outcome == Open && ready == Participant
        do: [outcome = DidCommit, send Commit to Participant]
      abort:
        when: outcome == Open
        do: outcome = DidAbort; send Abort to Participant
  Participant:
    count: N
    vars: {phase: Working}
    actions:
      prepare: &working
        when: phase == Working
        do: |
          phase = Ready
          send Prepared to Coordinator
      give_up:
        <<: *working
        do: phase = Aborted
    on: {Commit: phase = Committed, Abort: phase = Aborted}
invariants:
  consistent: "forall a, b in Participant: !(a.phase == Committed && b.phase == Aborted)"
reachable:
  commits: "forall p in Participant: p.phase == Committed"
