# expect: => p=violated
# Two atoms are not the same for standing at the same place.
vars:
  x: 0
ltl:
  p: "always(x \u003c= 5) && always(x == 0) && always(x == 1) && always(x < 9)"
