# A dynamic configuration; see docs/sidecar.md#caddy-traefik-and-envoy.
# Save it under another name, such as whorl.yaml: Traefik takes a traefik.yaml for its static configuration.
http:
  middlewares:
    # Traefik has no JA4. Keep this header only if a proxy in front of it sets it.
    no-claims:
      headers:
        customRequestHeaders: { X-JA4: "", X-HTTP-Version: "" }
    whorl:
      forwardAuth:
        address: http://127.0.0.1:8084/v1/forward-auth
        authResponseHeadersRegex: ^(Cf-(Ja|Bot|Verified|Waf|Ipcountry)|Whorl-)
  routers:
    site:
      rule: PathPrefix(`/`)
      middlewares: [no-claims, whorl]
      service: application
  services:
    application:
      loadBalancer:
        servers: [{ url: "http://127.0.0.1:3000" }]
