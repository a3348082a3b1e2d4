# check: => exit=1 small=violated
# A param that the spec needs is a new one.
model: parts/sized.act
params: {Half: 2, N: 2 * Half}
