# check: => exit=2
model: parts/sized.act
params: {Nodes: 5}
types: {Unit: [Nodes, Racks]}
laws: {named: Unit.Nodes != Racks}
