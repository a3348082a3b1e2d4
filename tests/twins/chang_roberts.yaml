# twin of tests/cases/protocols/chang_roberts.act
params: {N: 4}
messages:
  Candidate: {uid: int}
  "Elected(leader: Node)":
actors:
  Node:
    count: N
    lets: {uid: any 1..=N}
    behaviors:
      Idle:
        actions:
          start: {fair: true, do: "send Candidate(uid) to self.next(); become Running"}
        on:
          Candidate(u): send Candidate(max(u, uid)) to self.next(); become Running
      Running:
        on:
          Candidate(u):
            - when: u == uid
              do: send Elected(self) to self.next(); become Done(self)
            - when: u > uid
              do: send Candidate(u) to self.next()
          Elected(l): send Elected(l) to self.next(); become Done(l)
      "Done(leader: Node)": {ignore: Elected}
    ignore: Candidate
initially: "forall a, b in Node: a != b ==> a.uid != b.uid"
invariants:
  largest_wins: "forall a, b in Node: a is Done(l) ==> b.uid <= l.uid"
reachable:
  elects: "exists n in Node: n is Done"
ltl:
  all_learn: "eventually(forall n in Node: n is Done)"
ctl:
  can_finish: "AG(EF(forall n in Node: n is Done))"
