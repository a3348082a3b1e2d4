# twin of tests/cases/protocols/gcounter.act
params: {N: 3}
network: unordered duplicating
types:
  Counts: Map<Replica, nat>
functions: |
  fn at(c: Counts, r: Replica) -> nat = c.get(r).unwrap_or(0)
  fn value(c: Counts) -> nat = sum(r in c: c[r])
  fn below(a: Counts, b: Counts) -> bool = forall r in a: a[r] <= at(b, r)
  fn merge(a: Counts, b: Counts) -> Counts = {r: max(at(a, r), at(b, r)) for r in a.keys() + b.keys()}
messages:
  Gossip: {counts: Counts}
  Incremented:
actors:
  Replica:
    count: N
    vars:
      counts: Counts = {}
    actions:
      increment:
        when: at(counts, self) < 1
        do: counts[self] = at(counts, self) + 1; emit Incremented
      gossip: {fair: true, when: '!counts.is_empty()', do: send Gossip(counts) to others}
    on:
      Gossip(theirs): counts = merge(counts, theirs)
monitors:
  Truth:
    vars: {total: nat = 0}
    on: {Incremented: total += 1}
bounds: [Truth.total <= N]
invariants:
  never_ahead: "forall r in Replica: value(r.counts) <= Truth.total"
steps:
  only_grows: "forall r in Replica: below(old(r.counts), r.counts)"
quiescent:
  converged: "forall r in Replica: value(r.counts) == Truth.total"
ltl:
  converges: "eventually(always(forall r in Replica: value(r.counts) == Truth.total))"
laws:
  merge_commutes: "forall a, b in Counts: merge(a, b) == merge(b, a)"
  merge_associates: "forall a, b, c in Counts: merge(merge(a, b), c) == merge(a, merge(b, c))"
  merge_is_idempotent: "forall a in Counts: merge(a, a) == a"
  merge_is_upper_bound: "forall a, b in Counts: below(a, merge(a, b))"
  small_merges_commute: "forall a, b in Map<Replica, 0..=2>: merge(a, b) == merge(b, a)"
