balance_dep = wire_dep
