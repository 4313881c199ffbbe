# Prometheus alert rules for weir. Add this file to `rule_files`.
groups:
  - name: weir
    rules:
      - alert: WeirLosslessLoss
        expr: increase(weir_lossless_dropped_packets_total[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} lost packets from a lossless queue; run weir why"
      - alert: WeirPauseStorm
        expr: increase(weir_pfc_storms_total[5m]) > 0 or weir_pfc_in_storm == 1
        labels: {severity: critical}
        annotations:
          summary: "Pause storm from the peer on {{ $labels.port }}, queue {{ $labels.queue }}"
      - alert: WeirSustainedPausing
        expr: rate(weir_pfc_pausing_seconds_total[2m]) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "weir pauses the peer on {{ $labels.port }} over a tenth of the time"
      - alert: WeirHeadroomNearlyFull
        expr: weir_headroom_peak_bytes > 0.9 * weir_headroom_size_bytes
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.port }} has used over 90% of its headroom; check its cable length"
      - alert: WeirRoceInLossyQueue
        expr: increase(weir_lossy_roce_packets_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "RoCE on {{ $labels.instance }} rides a lossy queue; weir why names the senders"
      - alert: WeirWorkerStalls
        expr: increase(weir_worker_late_stalls_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Worker {{ $labels.worker }} stalls for longer than its budget; isolate its core"
      - alert: WeirPortDown
        expr: weir_port_up == 0 and max_over_time(weir_port_up[1h]) == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.port }} on {{ $labels.instance }} went down"
