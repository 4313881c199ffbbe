# An incast and a ring that share a fabric, with the preset's thresholds.
#   weir tune conf/scenarios/tune.yaml
fabric: {leaves: 2, spines: 2, hosts_per_leaf: 4, host_speed: 100G}
switch:
  balance: {mode: flowlet}
hosts: {qps: 2}
jobs:
  - {collective: incast, size: 4MB, ranks: [0, 1, 4, 5]}
  - {collective: allreduce, algorithm: ring, size: 8MB, ranks: [2, 6, 3, 7]}
