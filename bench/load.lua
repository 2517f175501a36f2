-- Sends the requests in a file in a cycle, and ends after a given number of answers.
-- Arguments: FILE COUNT PAUSE_MILLISECONDS. Each request in the file follows a line with its length.
local requests, sent, answered, count = {}, 0, 0, 0

function init(args)
  local file = assert(io.open(args[1], "rb"))
  for length in file:lines() do
    requests[#requests + 1] = wrk.format("POST", "/", nil, file:read(tonumber(length)))
  end
  count = tonumber(args[2])
  local pause = tonumber(args[3])
  if pause > 0 then
    delay = function() return math.random(pause / 2, pause * 3 / 2) end
  end
end

function request()
  sent = sent + 1
  return requests[(sent - 1) % #requests + 1]
end

function response(status)
  answered = answered + 1
  if answered == count or status ~= 200 then
    wrk.thread:stop()
    print(status)
    io.stdout:flush()
  end
end

function done(_, latency)
  print("p99 " .. latency:percentile(99))
end
