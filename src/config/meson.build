config_dep = dataplane_dep
