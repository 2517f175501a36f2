# shellcheck shell=bash
# An instance has a letter with the id that the guide shows, and its configuration has since been corrected.
sed 's/\[parse_json\]/[parse_json, {type: parse_time, header: time, format: rfc3339}]/' examples/json-logs.yaml >millrace.yaml
millrace -c millrace.yaml &
curl http://127.0.0.1:5140 -d '{"time": 1789200930}'
replacements+=("4269abe4287cbbda=$(millrace dead-letters list --json | grep -o '"id":"[0-9a-f]*' | cut -d'"' -f4)")
sed -i 's/rfc3339/seconds/' millrace.yaml
eventually millrace dead-letters replay --dry-run
