# prove: => exit=3 fine=proved never=skipped
vars: {x: 0}
invariants: {fine: x == 0}
ltl: {never: eventually(x == 1)}
expect: {never: holds}
