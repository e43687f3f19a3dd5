# Sends AWS WAF's logs from S3 to a hub; see docs/recipes.md#aws-waf.
sources:
  waf:
    type: aws_s3
    region: us-east-1
    sqs:
      queue_url: https://sqs.us-east-1.amazonaws.com/123456789012/aws-waf-logs

sinks:
  whorl:
    type: http
    inputs: [waf]
    uri: http://127.0.0.1:8080/v1/events
    compression: gzip
    encoding:
      codec: json
    acknowledgements:
      enabled: true
