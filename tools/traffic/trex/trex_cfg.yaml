# TRex's side of conf/trex.yaml. Put in the generator's own PCI addresses.
- version: 2
  interfaces: ["3b:00.0", "3b:00.1", "5e:00.0", "5e:00.1"]
  port_info:
    - {ip: 198.18.0.2, default_gw: 198.18.0.1}
    - {ip: 198.18.1.2, default_gw: 198.18.1.1}
    - {ip: 198.18.2.2, default_gw: 198.18.2.1}
    - {ip: 198.18.3.2, default_gw: 198.18.3.1}
