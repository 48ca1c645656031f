# Scrapes one deployment. Put FLUE_TOKEN in a file named flue-token beside this one.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: flue
    authorization:
      credentials_file: flue-token
    static_configs:
      - targets: ["127.0.0.1:8000"]
