#!/bin/sh
# Usage: send.sh URL JSON
set -eu

answer=$(mktemp)
trap 'rm -f "$answer"' EXIT
key=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')

# curl retries timeouts, 408, 429 and 5xx, and honours Retry-After. --retry-all-errors adds broken connections;
# with --fail it would add every 4xx too, so the status is checked here instead.
status=$(curl --silent --show-error --max-time 30 --retry 7 --retry-all-errors \
  --header "Idempotency-Key: $key" --header 'Content-Type: application/json' \
  --data-raw "$2" --output "$answer" --write-out '%{http_code}' "$1")
cat "$answer"
[ "$status" = 200 ]
