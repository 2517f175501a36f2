# shellcheck shell=bash
millrace -c examples/json-logs.yaml &
