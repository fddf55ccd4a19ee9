# Publishes PostgreSQL and Redis for training workers on other machines. Both require their generated passwords.
# Their traffic is not encrypted, so DISSENSUS_WORKER_BIND should be this machine's IP address on a private network.
services:
  postgres:
    ports:
      - "${DISSENSUS_WORKER_BIND:?Set it to the IP address that workers use to connect to this machine}:5432:5432"
  redis:
    ports:
      - "${DISSENSUS_WORKER_BIND:?Set it to the IP address that workers use to connect to this machine}:6379:6379"
  web:
    environment:
      DISSENSUS_BUCKET_URL: ${DISSENSUS_BUCKET_URL:?Workers on other machines need a bucket for the files}
