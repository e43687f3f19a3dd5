# Sends a log's lines to a hub, which parses them; see docs/recipes.md#vector-and-fluent-bit.
sources:
  access_log:
    type: file
    include: [/var/log/nginx/access.log]

sinks:
  whorl:
    type: http
    inputs: [access_log]
    uri: http://127.0.0.1:8080/v1/events
    compression: gzip
    encoding:
      codec: json
    acknowledgements:
      enabled: true
