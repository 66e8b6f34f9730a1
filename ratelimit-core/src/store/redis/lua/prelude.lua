-- The files here are joined into one script, this one first. Each algorithm is the twin of the
-- Rust file with its name, but only changes state: the client works out what to tell the caller.

local pack, read, floor = struct.pack, struct.unpack, math.floor

local MAX_USED, EXACT, RETURNED_MODULUS = 1e15, 2 ^ 53, 2 ^ 52

local time = redis.call('TIME')
local real_now = time[1] * 1e6 + time[2]
local not_after, manual_now, ttl_slack, new_stamp, lease_ms = read('<ddddd', ARGV[1])

-- The client has given up on this run and decided its calls another way.
if real_now > not_after then
  return { real_now }
end

local now = manual_now >= 0 and manual_now or real_now
local real_ms = floor(real_now / 1000)

-- By the low three bits of a limit's kind. Each has `read`, `write`, `fresh`, `used`, `charge`,
-- `refund` and `left`, the microseconds until it has recovered.
local algorithms = {}

local function since(at)
  return now > at and now - at or 0
end

-- The twin of `Refund::held_at_least`.
local function held_at_least(cell, refund)
  local left = refund.used - (cell.returned - refund.returned) % RETURNED_MODULUS
  if left >= refund.charged then
    return left, refund.fraction
  end
  return refund.charged, 0
end

local function take_back(used, units)
  return used > units and used - units or 0
end
