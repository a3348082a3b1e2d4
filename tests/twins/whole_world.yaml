# twin of tests/cases/environment/whole_world.act
network: unordered lossy at most 1
messages:
  Beat:
actors:
  Node:
    count: 2
    crashes: 1 at once
    restarts: unlimited
    partitions: 1 lossy heals
    timers: pulse
    durable:
      beats: 0
    init: pulse.start(1)
    on_timeout:
      pulse:
        - when: beats == 0
          do: beats = 1; send Beat to others
        - do:
    ignore: Beat
assume: "forall n in Node: n.beats == 0 ==> n.alive"
refines:
  counts:
    spec: tests/cases/environment/parts/counter.act
    params: {Max: 2}
    mapping:
      n: "sum(node in Node: node.beats)"
reachable:
  all_beat: "forall n in Node: n.beats == 1"
