# LocalStack for S3, Parameter Store and KMS, and `bin/local up` for the rest: the Auto Scaling simulator
# and the etcd nodes. Once /tmp/etcd-usher/env exists:
#
#   bin/local invoke --dir /tmp/etcd-usher --event FILE
#
# It needs Docker on Linux, because the nodes use the host's 127.x addresses.
name: etcd-usher

services:
  localstack:
    image: ${LOCALSTACK_IMAGE:-localstack/localstack:2026.10}
    environment:
      LOCALSTACK_AUTH_TOKEN: ${LOCALSTACK_AUTH_TOKEN:?LocalStack does not start without a token}
      SERVICES: s3,ssm,kms
    ports:
      - 127.0.0.1:4566:4566
    healthcheck:
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:4566/_localstack/health"]
      interval: 2s
      retries: 60

  cluster:
    build:
      context: ..
      dockerfile: testenv/Dockerfile
    pull_policy: build
    depends_on:
      localstack:
        condition: service_healthy
    # `local` binds only loopback, and this makes that loopback the host's.
    network_mode: host
    init: true
    environment:
      DIR: ${USHER_DIR:-/tmp/etcd-usher}
    volumes:
      # The same path on both sides, because DIR/env names files by absolute path.
      - ${USHER_DIR:-/tmp/etcd-usher}:${USHER_DIR:-/tmp/etcd-usher}
      - ./compose.yaml:/compose.yaml:ro
    # Runs as the owner of the checkout, who can then read the keys in DIR.
    command:
      - sh
      - -ec
      - |
        owner=$$(stat -c %u:%g /compose.yaml)
        chown "$$owner" "$$DIR"
        exec chroot --userspec="$$owner" / /usr/local/bin/local up --dir "$$DIR" \
          --emulator http://127.0.0.1:4566 --emulated s3,ssm,kms
