global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yaml]

scrape_configs:
  - job_name: tenure
    scheme: https
    authorization:
      credentials_file: /etc/prometheus/tenure.token   # an auditor's
    static_configs:
      - targets: [tenure-1.example:8642, tenure-2.example:8642]
