# check: => exit=0 known_bug=violated/1
# The search may stop once all that is open is expected to stay so.
vars: {x: 0}
actions:
  inc: {do: x += 1}
invariants: {known_bug: x < 1}
expect: {known_bug: violated, assertion: unknown, unhandled: unknown, runtime: unknown, deadlock: unknown}
