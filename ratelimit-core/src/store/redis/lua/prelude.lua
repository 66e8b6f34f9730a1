-- The files here are joined into one script, this one first. Each algorithm is the twin of the
-- Rust file with its name, but only changes state: the client works out what to tell the caller.

local call, pcall, pack, read, floor, format = redis.call, pcall, struct.pack, struct.unpack, math.floor, string.format

local VERSION, LONGEST_TTL_MS, MOST_SPARE_MS = 1, 2 ^ 43, 3600000
local MAX_USED, EXACT, RETURNED_MODULUS = 1e15, 2 ^ 53, 2 ^ 52

local time = call('TIME')
local real_now = time[1] * 1e6 + time[2]
local not_after, manual_now, ttl_slack, new_stamp, lease_ms = read('<ddddd', ARGV[1])

-- The client has given up on this run and decided its calls another way.
if real_now > not_after then
  return { real_now }
end

local now = manual_now >= 0 and manual_now or real_now
local real_ms = floor(real_now / 1000)

-- The `expires_ms` of a key that needs keeping for `ms` and had `expires_ms` before, and its TTL if
-- that is a change. Setting a TTL costs Redis more than the write, so one that grows takes spare time.
local function expiry(ms, expires_ms)
  ms = ms > 0 and ms - ms % 1 or 0
  local ttl_ms = (ms > LONGEST_TTL_MS and LONGEST_TTL_MS or ms) + 2 + ttl_slack
  if real_ms + ttl_ms <= expires_ms then
    return expires_ms
  elseif expires_ms > 0 then
    ttl_ms = ttl_ms + (ms > MOST_SPARE_MS and MOST_SPARE_MS or ms)
  end
  return real_ms + ttl_ms, ttl_ms
end

-- By the low three bits of a limit's kind. A run makes only those that it needs.
--
-- Each has `read`, `write`, `used`, `charge`, `refund` and `left`, the microseconds until it has
-- recovered. The commonest also have `alone`: the next value, and any new TTL, of a key that has room and
-- holds only a record of this very limit. It builds no table, which halves what Lua adds to a call.
local makers = {}
local algorithms = setmetatable({}, { __index = function(made, number)
  made[number] = makers[number] and makers[number]() or false
  return made[number]
end })

-- Reads as a fresh state of any algorithm.
local FRESH = '\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0'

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
