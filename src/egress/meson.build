egress_dep = wire_dep
