name: tocsin

services:
  localstack:
    image: localstack/localstack:4.14.0
    ports: ["127.0.0.1:4566:4566"]
    environment:
      SERVICES: dynamodb,sqs,sns
      SQS_ENDPOINT_STRATEGY: path
      DISABLE_EVENTS: "1"

  # Takes the mail, since LocalStack's free edition has no SES v2.
  mailpit:
    image: axllent/mailpit:v1.30.1
    ports: ["127.0.0.1:1025:1025", "127.0.0.1:8025:8025"]
