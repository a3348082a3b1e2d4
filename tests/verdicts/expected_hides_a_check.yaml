# check: => exit=1 assertion=violated
# The built-in checks must be decided too.
vars: {x: 0}
actions:
  inc: {when: x < 10, do: x += 1; assert x < 9}
invariants: {known_bug: x < 1}
expect: {known_bug: violated}
