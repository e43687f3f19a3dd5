apiVersion: 1

# The dashboards name these by uid.
datasources:
  - name: ClickHouse
    uid: whorl-clickhouse
    type: grafana-clickhouse-datasource
    access: proxy
    isDefault: true
    jsonData:
      host: clickhouse
      port: 9000
      protocol: native
      username: grafana
      defaultDatabase: whorl
      # The driver asks ClickHouse for a few seconds more than this, and deploy/clickhouse/grafana.xml allows 120.
      queryTimeout: "60"
    secureJsonData:
      # With braces, Grafana would expand a $ inside the password too.
      password: $WHORL_GRAFANA_CLICKHOUSE_PASSWORD

  - name: Prometheus
    uid: whorl-prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    jsonData:
      # Prometheus's scrape_interval, from which Grafana derives the span of a rate.
      timeInterval: 15s
