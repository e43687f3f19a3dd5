# Merge these settings into suricata.yaml; see docs/recipes.md#suricata.
app-layer:
  protocols:
    tls:
      enabled: yes
      ja4-fingerprints: yes
    quic:
      enabled: yes

outputs:
  - eve-log:
      enabled: yes
      filetype: regular
      filename: ja4.json
      types:
        - tls:
            extended: yes
            ja4: on
        - quic:
            ja4: on
