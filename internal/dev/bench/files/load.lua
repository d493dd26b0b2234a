-- A wrk script. Its arguments are a seed and a request, in which each run of
-- 32 "~" becomes a random token, new for each request.
local parts = {}

function init(args)
  math.randomseed(tonumber(args[1]))
  for part in (args[2] .. "~"):gmatch("([^~]*)~+") do parts[#parts + 1] = part end
end

function request()
  local r = math.random
  return table.concat(parts, string.format("%08x%08x%08x%08x", r(2^31 - 1), r(2^31 - 1), r(2^31 - 1), r(2^31 - 1)))
end

function done(summary, latency)
  local e = summary.errors
  print(string.format("\nresult %d %d %d %d %d", summary.requests, summary.duration,
    latency:percentile(50), latency:percentile(99), e.connect + e.read + e.write + e.status + e.timeout))
end
