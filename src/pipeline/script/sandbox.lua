-- All that a script can reach. It returns the function that runs the script for one event.
local chunk, entry, options, locate, is_spent, copy_headers = ...
local error, next, rawget, select, setmetatable, tonumber, type, xpcall =
  error, next, rawget, select, setmetatable, tonumber, type, xpcall
local getmetatable, tointeger, sort = getmetatable, math.tointeger, table.sort

-- Shared tables outlast an event. A script sees them through stand-ins that note its changes, to undo them.
local contents_of, changes, change_count = {}, {}, 0

local function share(contents)
  for key, value in next, contents do
    if type(value) == "table" then contents[key] = share(value) end
  end
  local stand_in = setmetatable({}, {
    contents,
    __index = contents,
    __len = function() return #contents end,
    __metatable = false,
    __newindex = function(_, key, value)
      if key == nil or key ~= key then error("a table's key is nil or NaN", 0) end
      changes[change_count + 1] = { contents, key, contents[key] }
      change_count = change_count + 1
      contents[key] = value
    end,
  })
  contents_of[stand_in] = contents
  return stand_in
end

local function undo_changes()
  while change_count > 0 do
    local change = changes[change_count]
    change[1][change[2]] = change[3]
    changes[change_count], change_count = nil, change_count - 1
  end
end

-- Lua's own order of keys differs from one process to the next.
local function comes_before(a, b)
  local kind, other = type(a), type(b)
  if kind ~= other then return kind < other end
  if kind == "string" or kind == "number" then return a < b end
  return tostring(a) < tostring(b)
end

local function sorted_pairs(t)
  if type(t) ~= "table" then error("pairs needs a table, and got " .. type(t), 0) end
  copy_headers(t)
  t = contents_of[t] or t
  local keys, count, at, order = {}, 0, 0, nil
  for key in next, t do
    count = count + 1
    keys[count] = key
    if type(key) ~= "string" then order = comes_before end
  end
  sort(keys, order)
  return function()
    while at < count do
      at = at + 1
      local value = rawget(t, keys[at])
      if value ~= nil then return keys[at], value end
    end
  end
end

local function sorted_next(t, after)
  copy_headers(t)
  local least
  for key in next, contents_of[t] or t do
    if (after == nil or comes_before(after, key)) and (least == nil or comes_before(key, least)) then least = key end
  end
  if least == nil then return nil end
  return least, t[least]
end

-- The limits on time and memory cannot be caught.
local function as_text(problem)
  return type(problem) == "userdata" and locate(problem) or problem
end

local function unless_spent(ok, ...)
  if not ok and (is_spent() or ... == "not enough memory") then error((...), 0) end
  return ok, ...
end

local function protected_call(f, ...)
  return unless_spent(xpcall(f, as_text, ...))
end

local function handle(handler, ok, ...)
  if ok then return ok, ... end
  return false, handler((...))
end

-- These loop within Lua's library, where no step is counted.
local function bounded(f, count)
  return function(...)
    if count(...) > 1 << 22 then error("a list cannot have that many items", 0) end
    return f(...)
  end
end
local function length(list) return #list end
local rep = string.rep
table.insert, table.remove = bounded(table.insert, length), bounded(table.remove, length)
table.move = bounded(table.move, function(_, first, last) return last + 0.0 - first end)
function string.rep(text, count, separator)
  return text == "" and (separator or "") == "" and "" or rep(text, count, separator)
end
string.dump, math.random, math.randomseed = nil, nil, nil

-- The event's headers may be anywhere in what is encoded.
local encode, headers = json.encode, nil
function json.encode(...)
  copy_headers(headers)
  return encode(...)
end

local globals = {
  assert = assert, error = error, ipairs = ipairs, rawequal = rawequal, select = select,
  tonumber = tonumber, tostring = tostring, type = type, next = sorted_next, pairs = sorted_pairs, pcall = protected_call,
  options = type(options) == "table" and share(options) or options,
}
for _, name in ipairs { "string", "table", "math", "utf8", "json", "csv", "regex", "time", "hash", "bytes" } do
  globals[name] = share(_G[name])
end
function globals.xpcall(f, handler, ...)
  return handle(handler, protected_call(f, ...))
end
function globals.getmetatable(value)
  copy_headers(value)
  return type(value) == "table" and getmetatable(value) or nil
end
function globals.setmetatable(t, metatable)
  if type(metatable) == "table" and rawget(metatable, "__gc") then error("__gc would run after the event", 0) end
  copy_headers(t)
  return setmetatable(t, metatable)
end

-- A serializer's `out` lists six values for each write: whether it adds, table, row, column, value and time.
local writes, write_count
local out = {}
local CELL_KEYS = { row = true, column = true, value = true, by = true, table = true, time = true }

local function whole(value, what)
  return tointeger(tonumber(value) or "") or error("`" .. what .. "` is not a whole number", 0)
end

local function write(adds, cell, value, time)
  local name, row, column, kind = cell.table, cell.row, cell.column, type(value)
  if type(row) ~= "string" and type(row) ~= "number" then error("`row` is " .. type(row) .. ", not text", 0) end
  if type(column) ~= "string" then error("`column` is " .. type(column) .. ", not text", 0) end
  if name ~= nil and type(name) ~= "string" then error("`table` is " .. type(name) .. ", not text", 0) end
  if kind == "table" or kind == "function" then error("`value` is a " .. kind .. "; json.encode makes text of a table", 0) end
  local at = write_count
  writes[at + 1], writes[at + 2], writes[at + 3] = adds, name or false, row
  writes[at + 4], writes[at + 5], writes[at + 6], write_count = column, value, time or false, at + 6
end

local function check_keys(cell)
  if type(cell) ~= "table" then error("write it as out:put{row = …}, with a colon and braces", 0) end
  for key in next, cell do
    if not CELL_KEYS[key] then error("a cell has no key `" .. tostring(key) .. "`", 0) end
  end
end

local null = json.null
function out.put(_, cell)
  check_keys(cell)
  if cell.value ~= nil and cell.value ~= null then write(false, cell, cell.value, cell.time and whole(cell.time, "time")) end
end
function out.increment(_, cell)
  check_keys(cell)
  write(true, cell, whole(cell.by or 1, "by"))
end
out = share(out)

local inherits = { __index = globals }
local timeless = {
  __index = function(_, key)
    if key == "time" then error("the `timestamp` header is neither whole milliseconds nor RFC 3339 with an offset", 0) end
  end,
  __metatable = false,
}

return function(event)
  if change_count > 0 then undo_changes() end
  headers = event and event.headers
  local environment = setmetatable({}, inherits)
  chunk(environment)
  local main = environment[entry]
  if type(main) ~= "function" then error("the script defines no global function `" .. entry .. "`", 0) end
  if not event then return end
  if not event.time then setmetatable(event, timeless) end
  if entry == "intercept" then return (main(event)) end
  writes, write_count = {}, 0
  main(event, out)
  local written = writes
  writes = nil
  return written
end
