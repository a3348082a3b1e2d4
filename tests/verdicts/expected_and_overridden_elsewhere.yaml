# check: => exit=2
# A run that expects something else does not answer for the others.
model: parts/with_a_law.act
properties: [ok]
expect: {small: holds}
runs:
  - params: {N: 2}
  - params: {N: 3}
    properties: [small]
    expect: {small: violated}
