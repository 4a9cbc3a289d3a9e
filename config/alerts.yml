# Prometheus rules on the console's /metrics, scraped as the job "dicomnode".
# docs/operations.md says what to do about each.
groups:
  - name: dicomnode
    rules:
      - alert: NodeDown
        expr: up{job="dicomnode"} == 0
        for: 2m
        annotations:
          summary: The console or its database does not answer
      - alert: NoWorker
        expr: dicomnode_workers_alive == 0
        for: 2m
        annotations:
          summary: No worker is alive, so nothing is analysed
      - alert: QueueStuck
        expr: dicomnode_queue_oldest_wait_seconds > 600
        for: 5m
        annotations:
          summary: An image has waited for over ten minutes
      - alert: ResultsWaiting
        expr: dicomnode_destination_oldest_wait_seconds > 900 and dicomnode_destination_paused == 0
        annotations:
          summary: Results have waited for {{ $labels.destination }} for over 15 minutes
      - alert: LeftPaused
        expr: dicomnode_destination_paused == 1
        for: 12h
        annotations:
          summary: "{{ $labels.destination }} is still paused"
      - alert: JobsFailing
        expr: dicomnode_recent_jobs{state="failed"} > 0
        annotations:
          summary: "{{ $value }} jobs have failed in the last 15 minutes"
      - alert: DiskFilling
        expr: dicomnode_disk_free_bytes < 10e9 or dicomnode_disk_free_bytes / dicomnode_disk_size_bytes < 0.05
        for: 5m
        annotations:
          summary: The data folder is running out of room
      - alert: NothingArrives
        expr: increase(dicomnode_jobs_received_total[4d]) == 0
        annotations:
          summary: No image has come for four days
