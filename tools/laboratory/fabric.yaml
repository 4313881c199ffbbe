# The fabric that tools/lab builds.
fabric: {kind: leaf-spine, leaves: 2, spines: 2, hosts_per_leaf: 2, host_speed: 10G, fabric_speed: 10G}
