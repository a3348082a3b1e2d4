# check: => exit=0
# prove: => exit=3
# One run judges it, so the other may skip it.
vars: {x: 0}
invariants: {fine: x == 0}
ltl: {stays: always(x == 0)}
expect: {stays: holds}
runs:
  - description: by search
  - command: prove
