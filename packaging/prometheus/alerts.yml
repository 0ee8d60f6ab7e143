# Example rules for a relay whose processes are scraped as the job "tarn".
# Rules about the whole relay take the maximum, since each process reports it.
groups:
  - name: tarn-requests
    rules:
      - alert: TarnProcessDown
        expr: up{job="tarn"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes"
      - alert: TarnRequestsFailing
        expr: sum by (job) (rate(tarn_requests_failed_total[5m])) / sum by (job) (rate(tarn_requests_total{endpoint!~"healthz|readyz"}[5m])) > 0.02
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests get a 5xx answer"
          description: The relay's log has the cause, under "request refused".
      - alert: TarnAppendsSlow
        expr: histogram_quantile(0.99, sum by (job, le) (rate(tarn_request_duration_seconds_bucket{endpoint="append"}[5m]))) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "One append in a hundred takes {{ $value | humanizeDuration }} or more"
          description: If commits are quick, the time goes into slow uploads.
      - alert: TarnQueueFilling
        expr: tarn_queue_bytes / tarn_queue_max_bytes > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Writes to {{ $labels.shard }} queue up at {{ $labels.instance }}"
          description: A full queue answers "busy". Give the database more, or move pools off it.
      - alert: TarnFileDescriptorsLow
        expr: process_open_fds{job="tarn"} / process_max_fds{job="tarn"} > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is running out of file descriptors"

  - name: tarn-databases
    rules:
      - alert: TarnDatabaseDown
        expr: tarn_database_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot use {{ $labels.shard }}"
          description: Run `tarn shard status`.
      - alert: TarnDatabaseRefusesWrites
        expr: tarn_database_problem{code!="unavailable"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.shard }} acknowledges no write: {{ $labels.code }}"
          description: Run `tarn ha status`.
      - alert: TarnConnectionsExhausted
        expr: tarn_database_connections_in_use >= tarn_database_connections_max
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses all of its connections to {{ $labels.shard }}"
          description: Look for slow transactions, or raise max_conns.
      - alert: TarnDatabaseHostDown
        expr: max by (job, shard) (tarn_replication_hosts - tarn_replication_hosts_up) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} of the hosts of {{ $labels.shard }} do not answer"
      - alert: TarnStandbyBehind
        expr: max by (job, shard, slot) (tarn_replication_slot_lag_bytes) > 1024 * 1024 * 1024
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.shard }} keeps {{ $value | humanize1024 }}B of WAL for {{ $labels.slot }}"
      - alert: TarnFailover
        expr: max by (job, shard) (changes(tarn_replication_timeline[15m])) > 0
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.shard }} has a new primary"

  - name: tarn-background
    rules:
      - alert: TarnNoLeader
        expr: max by (job) (tarn_leaders) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No process leads, so nothing prunes nonces
          description: Run `tarn cluster status`.
      - alert: TarnJobsFailing
        expr: max by (job) (tarn_jobs_failing) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} jobs keep failing"
          description: Run `tarn job list`.
      - alert: TarnBackupProblem
        expr: max by (job) (tarn_backup_problem) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Scheduled backups fail, or are overdue
          description: Run `tarn cluster status`.
      - alert: TarnMoveStalled
        expr: time() - max by (job) (tarn_move_progress_timestamp_seconds) > 15 * 60
        labels: {severity: warning}
        annotations:
          summary: "A move has made no progress for {{ $value | humanizeDuration }}"
          description: Run `tarn move status`, then resume or cancel it.
      - alert: TarnFenceClosed
        expr: sum by (job, kind) (rate(tarn_fence_timeouts_total[2m])) > 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "Requests time out at the fence of a moving {{ $labels.kind }}"
          description: Run `tarn move status`, then resume or cancel the move.
