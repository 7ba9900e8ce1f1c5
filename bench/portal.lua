-- For wrk: asks for the paths in a file in random order, and ends with one line of JSON.

local requests, threads = {}, 0

function setup(thread)
  threads = threads + 1
  thread:set("seed", os.time() + threads)
end

function init(args)
  math.randomseed(seed)
  for path in io.lines(args[1]) do
    requests[#requests + 1] = wrk.format("GET", path)
  end
end

function request()
  return requests[math.random(#requests)]
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format(
    '{"p50": %f, "p99": %f, "rate": %f, "errors": %d}',
    latency:percentile(50) / 1000,
    latency:percentile(99) / 1000,
    summary.requests / summary.duration * 1e6,
    errors.connect + errors.read + errors.write + errors.status + errors.timeout
  ))
end
