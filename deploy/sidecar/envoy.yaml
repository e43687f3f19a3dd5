# For the Envoy recipe; see docs/sidecar.md#caddy-traefik-and-envoy.

# Before the router, in http_filters:
- name: envoy.filters.http.header_mutation
  typed_config:
    "@type": type.googleapis.com/envoy.extensions.filters.http.header_mutation.v3.HeaderMutation
    mutations:
      request_mutations:
        - remove: x-ja4
        - remove: cf-bot-score
        - remove: cf-verified-bot
        - append: { header: { key: x-ja4, value: "%TLS_JA4_FINGERPRINT%" } }
        - append: { header: { key: x-http-version, value: "%PROTOCOL%" }, append_action: OVERWRITE_IF_EXISTS_OR_ADD }
- name: envoy.filters.http.ext_authz
  typed_config:
    "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
    failure_mode_allow: true
    allowed_headers:
      patterns: [{ safe_regex: { regex: "[^:].*" } }]
    http_service:
      # Define the cluster `whorl` as the recipe defines `application`, with the port 8084.
      server_uri: { uri: "http://127.0.0.1:8084", cluster: whorl, timeout: 0.5s }
      path_prefix: /v1/envoy
      authorization_response:
        allowed_upstream_headers:
          patterns: [{ prefix: cf- }, { prefix: whorl- }]
