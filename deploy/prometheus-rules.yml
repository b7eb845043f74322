# These watch Airshed itself. Alarms on gases are Airshed's own job.
groups:
  - name: airshed
    rules:
      - alert: AirshedDown
        expr: up{job="airshed"} == 0 or airshed_healthy == 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.instance }} cannot serve, so no gas alarm will sound. Gateways keep their readings." }
      - alert: AirshedHearsNothing
        expr: airshed_series > 0 and airshed_silent_series == airshed_series
        for: 5m
        labels: { severity: critical }
        annotations: { summary: "No station is reporting." }
      - alert: AirshedGatewayLostReadings
        expr: delta(airshed_gateway_readings_lost[1h]) > 0
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.gateway }} has dropped readings. Its spool or its disk is full." }
      - alert: AirshedGatewaySilent
        expr: airshed_gateway_up == 0
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.gateway }} has lost its power or its signal." }
      - alert: AirshedDiskFilling
        expr: airshed_disk_free_bytes < 1e9 or predict_linear(airshed_disk_free_bytes[6h], 7 * 86400) < 0
        for: 30m
        labels: { severity: warning }
        annotations: { summary: "The disk of {{ $labels.instance }} has under 1 GB, or will be full within a week." }
      - alert: AirshedClusterNeedsCare
        expr: airshed_warnings > 0 or airshed_shard_members_down > 0
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "The Cluster page says what is wrong." }
      - alert: AirshedJobsPileUp
        expr: airshed_waiting_jobs > 20
        for: 1h
        labels: { severity: warning }
        annotations: { summary: "Jobs are waiting. Look at the Pools page." }
