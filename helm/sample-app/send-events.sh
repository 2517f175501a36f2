#!/bin/sh
# Sends a numbered event to $URL every $PAUSE seconds, $COUNT times at most, and a last one as it stops.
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

stopping='' number=1
trap 'stopping=true' TERM
until [ "$stopping" ]; do
  [ "$number" -gt "${COUNT:-86400}" ] || send "$number"
  number=$((number + 1))
  sleep "${PAUSE:-1}"
done

# The sidecar is still there for an application that takes a while to stop.
sleep 1
send last
