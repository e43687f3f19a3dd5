groups:
  - name: whorl
    rules:
      # An event is accepted at intake and again in combine, so a sum would double it. The larger of the two also holds
      # when edges write straight to Kafka, when combine is away, and for `whorl up`.
      - record: whorl:events_accepted:rate5m
        expr: |
          max(
            sum(rate(whorl_events_accepted_total{job!="whorl-combine"}[5m]))
            or sum by (job) (rate(whorl_events_accepted_total{job="whorl-combine"}[5m]))
          )

      # A skipped record goes no further, so these do add up. Plain HTTP and a sensor's other records are no fault.
      - record: whorl:events_faulty:rate5m
        expr: sum by (reason) (rate(whorl_events_skipped_total{reason!~"empty_ja4|other_record"}[5m]))

      - alert: WhorlServiceDown
        expr: up{job=~"whorl-.+"} == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: WhorlSnapshotStale
        expr: whorl_generation_age_seconds > 10
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "Edges get stale signals from {{ $labels.instance }}. See its /readyz and its log."

      - alert: WhorlLagging
        expr: whorl_consumer_lag > 1000
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is {{ $value }} Kafka messages behind."

      # A combiner that cannot reach Kafka reports no lag, and snapshots stay fresh while they empty. One that has
      # stopped is no longer in DNS, and so is no target that could be down.
      - alert: WhorlCombineStalled
        expr: |
          (
            sum(rate(whorl_events_accepted_total{job="whorl-combine"}[5m]))
            or 0 * count(last_over_time(up{job="whorl-combine"}[1d]))
          ) == 0
          and sum(rate(whorl_events_accepted_total{job!="whorl-combine"}[5m])) > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "Intake accepts events, but no combiner counts them."

      # The floor keeps a few stray records on a quiet site from firing it.
      - alert: WhorlEventsSkipped
        expr: |
          whorl:events_faulty:rate5m
            / on () group_left () (whorl:events_accepted:rate5m + sum(whorl:events_faulty:rate5m)) > 0.01
          and whorl:events_faulty:rate5m > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of events are skipped as {{ $labels.reason }}."

      # The offset keeps the start of a surge out of what it is compared with.
      - alert: WhorlTrafficSurge
        expr: |
          whorl:events_accepted:rate5m > 3 * avg_over_time(whorl:events_accepted:rate5m[1h] offset 15m)
          and whorl:events_accepted:rate5m > 10
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanize }} events a second, over three times the rate of the hour before."

      - alert: WhorlRaid
        expr: whorl_raids > 0
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} sees a raid. The dashboard's Protection view says where, and whether it is held off."

      - alert: WhorlHistoryFailing
        expr: rate(whorl_clickhouse_failures_total[5m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot write to ClickHouse. Edges are not affected."

      # A first order takes seconds, and the third comes after five minutes.
      - alert: WhorlCertificateUnusable
        expr: whorl_certificates{state=~"expired|missing"} > 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} knows of a certificate that is {{ $labels.state }}. The dashboard's Certificates view says why."

      - alert: WhorlCertificateNotRenewed
        expr: whorl_certificates{state=~"expiring|failing"} > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} knows of a certificate that is {{ $labels.state }}. The dashboard's Certificates view says why."
