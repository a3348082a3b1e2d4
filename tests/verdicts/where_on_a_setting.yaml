# check: => exit=2
# Only a declaration has a `where`.
model: parts/with_a_law.act
params: {N: "1 where N > 5"}
