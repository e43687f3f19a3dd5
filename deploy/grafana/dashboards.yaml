apiVersion: 1

providers:
  - name: Whorl
    folder: Whorl
    type: file
    options:
      path: /etc/grafana/dashboards
