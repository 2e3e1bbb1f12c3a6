# Example Prometheus rules. They ask whether work is finishing, and not whether processes run.
groups:
  - name: reveille
    rules:
      - alert: ReveilleNothingFinishes
        expr: >
          reveille_oldest_queued_seconds > 3600
          and on (instance, queue) increase(reveille_tasks_finished_total{state="done"}[1h]) == 0
          unless on (instance, queue) max_over_time(reveille_queue_resting[1h]) == 1
        annotations:
          summary: "Queue {{ $labels.queue }} has work, and has finished none for an hour"
      - alert: ReveilleTasksFail
        expr: >
          increase(reveille_tasks_finished_total{state="failed"}[1h])
          > on (instance, queue) increase(reveille_tasks_finished_total{state="done"}[1h])
        annotations:
          summary: "Queue {{ $labels.queue }} fails more tasks than it finishes"
      - alert: ReveilleCannotTell
        expr: reveille_up == 0 or absent(reveille_up)
        for: 2m
        annotations:
          summary: "The daemon, or reveille web, does not answer"
