# twin of tests/cases/protocols/worker_pool.act
params: {Jobs: 3, Size: 2, Crashes: 2}
consts: {Most: Size + Crashes}
types: {Job: opaque Jobs}
messages:
  Run: {job: Job}
  Finished: {job: Job}
  reliable Down:
actors:
  Supervisor:
    vars:
      todo: Job
      done: Set<Job> = {}
      idle: Set<Worker> = {}
      busy: Map<Worker, Job> = {}
    actions:
      hire:
        fair: true
        when: "!todo.is_empty() && idle.len() + busy.len() < Size"
        do: let w = spawn Worker(self); idle += {w}
        ensures: idle.len() == old(idle.len()) + 1
      assign(w in idle, j in todo):
        fair: true
        do: todo -= {j}; idle -= {w}; busy[w] = j; send Run(j) to w
    on:
      Finished(j):
        from: w
        requires: j !in done
        do: done += {j}; busy -= {w}; idle += {w}
      Down:
        from: "w: Worker"
        do: if busy.get(w) is Some(j) { todo += {j} }; busy -= {w}; idle -= {w}
    invariants:
      no_job_lost: todo + busy.values() + done == Job
  Worker:
    at_most: Most
    args: {boss: Supervisor}
    crashes: Crashes
    on_crash: send Down to boss
    behaviors:
      Waiting:
        on:
          Run(j): become Working(j)
      "Working(job: Job)":
        actions:
          finish: {fair: true, do: send Finished(job) to boss; become Waiting}
invariants:
  pool_size: "count(w in Worker: w.alive) <= Size"
  one_owner: >
    forall a, b in Worker: a != b && a.alive && b.alive
    && a is Working(j) && b is Working(k) ==> j != k
ltl:
  every_job_done: "forall j in Job: eventually(j in Supervisor.done)"
