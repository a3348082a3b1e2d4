# check: => exit=3
# A run that expects something else does not answer for the others.
model: parts/with_a_law.act
params: {N: 1}
expect: {l: holds}
runs:
  - command: check
  - expect: {l: skipped}
