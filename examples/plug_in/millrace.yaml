sources:
  http:
    handler: lines
    interceptors:
      - type: regex_extractor
        regex: '^(\w+) (\S+)'
        serializers:
          - name: level
          - {name: network, type: network, bits: 24}
      - {type: min_level, header: level, level: info}
sinks:
  events:
    hbase: {embedded: true}
    table: events
    serializer: {type: template, headersFamily: h}
tests:
  - name: keeps warnings, with their network
    request: warn 192.0.2.77 the disk is nearly full
    expect:
      - headers: {level: WARN, network: 192.0.2.0}
  - name: drops chatter, and sets aside what it cannot judge
    request: |
      DEBUG 192.0.2.77 polling
      LOUD 192.0.2.77 hello
    expect:
      - dropped: true
      - deadLetter: the level is unknown
