# shellcheck shell=bash
mkdir conf && cp examples/flume.conf conf
