global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yml]

# The rules and the health dashboard go by these job names. Scrape a `whorl up` as whorl-publish.
scrape_configs:
  - job_name: whorl-ingest
    static_configs:
      - targets: ["ingest:8081"]
  - job_name: whorl-combine
    # The name has an address for each combiner.
    dns_sd_configs:
      - { names: [combine], type: A, port: 8082 }
  - job_name: whorl-publish
    static_configs:
      - targets: ["publish:8080"]
