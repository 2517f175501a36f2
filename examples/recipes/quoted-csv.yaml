# The first field is the row key, and the others are named by the options.
sources:
  http: {handler: lines}
sinks:
  products:
    hbase: {embedded: true}
    table: products
    columnFamily: d
    serializer:
      type: lua
      options: {columns: [title, price]}
      script: |
        function serialize(event, out)
          local fields = csv.decode(event.body)
          assert(#fields == #options.columns + 1, "the line has too few or too many fields")
          for i, name in ipairs(options.columns) do
            out:put{row = fields[1], column = name, value = fields[i + 1]}
          end
        end
tests:
  - request: |
      p1,"Flour, rye, ""dark""",2.50
      p2,Oats
    expect:
      - cells: [{row: p1, column: "d:title", value: 'Flour, rye, "dark"'}, {column: "d:price", value: "2.50"}]
      - deadLetter: "the line has too few"
