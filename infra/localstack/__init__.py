"""What `infra/localstack/run` does."""
