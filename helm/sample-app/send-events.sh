#!/bin/sh
# Sends a numbered event to $URL every $PAUSE seconds, $COUNT times, and a last one as it stops.
# Prints what became of each.

send() {
  id=$POD_NAME-$1
  if wget -q -O /dev/null --header 'Content-Type: application/json' \
    --post-data "[{\"headers\": {\"id\": \"$id\"}, \"body\": \"hello\"}]" "${URL:-http://127.0.0.1:5140}"; then
    echo "acknowledged $id"
  else
    echo "failed $id"
  fi
}

# The sidecar is still there for an application that takes a while to stop.
trap 'sleep 1; send last; exit' TERM

for number in $(seq "${COUNT:-86400}"); do
  send "$number"
  sleep "${PAUSE:-1}"
done
sleep 2147483647 &
wait
