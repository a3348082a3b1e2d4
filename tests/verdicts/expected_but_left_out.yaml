# check: => exit=2
vars: {x: 0}
invariants: {fine: x == 0, wrong: x == 1}
properties: fine
expect: {wrong: holds}
