control_dep = dataplane_dep
