-- Sends a number of requests, taking those of a file in a cycle, and prints "answered" when all are.
-- Arguments: FILE COUNT CONNECTIONS PAUSE_MILLISECONDS. Each request in the file follows a line with its length.
-- There is no response(), for which wrk would copy every answer, on cores that the agent and HBase need.
local requests, count, connections = {}, 0, 0
-- wrk asks for one request before it starts, only to look at it.
local asked = -1

function init(args)
  local file = assert(io.open(args[1], "rb"))
  for length in file:lines() do
    requests[#requests + 1] = wrk.format("POST", "/", nil, file:read(tonumber(length)))
  end
  count, connections = tonumber(args[2]), tonumber(args[3])
  local pause = tonumber(args[4])
  if pause > 0 then
    delay = function() return math.random(pause / 2, pause * 3 / 2) end
  end
end

function request()
  asked = asked + 1
  if asked <= count then
    return requests[(asked - 1) % #requests + 1]
  end
  -- Half a request is never answered, so each connection comes here once, after its last answer.
  if asked == count + connections then
    wrk.thread:stop()
    print("answered")
    io.stdout:flush()
  end
  return "POST"
end

function done(summary, latency)
  print(string.format("successes %d p99 %d", summary.requests - summary.errors.status, latency:percentile(99)))
end
