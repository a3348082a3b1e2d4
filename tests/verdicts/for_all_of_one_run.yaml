# check: => exit=2
# The proof has not got the other run's `for_all`.
params: {N: 3}
laws: {small: N < 4}
runs:
  - command: prove
  - for_all: [N]
