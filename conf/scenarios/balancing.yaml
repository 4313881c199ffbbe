# 32 GPUs at 400G on a fabric without oversubscription, where only path collisions cost bandwidth.
fabric: {kind: leaf-spine, leaves: 4, spines: 8, hosts_per_leaf: 8, host_speed: 400G, delay: 500ns}
switch:
  balance: {mode: hash, gap: 16us}
hosts: {qps: 4, recovery: out-of-order}
jobs:
  - {collective: allreduce, algorithm: ring, size: 128MB, placement: spread}
