-- A call in flight is a lease, which lapses on Redis's own clock unless its holder renews it.
-- It holds one slot of each of the first `slots` concurrent limits of the key.

local BAN, LEASE = 0, 6

local function slots_held(entry, limit)
  local held = 0
  for _, lease in pairs(entry.leases or {}) do
    if lease.slots > limit.ordinal then
      held = held + 1
    end
  end
  return held
end

local function hold_lease(entry, id, slots, ends_ms)
  entry.leases = entry.leases or {}
  entry.leases[id] = { slots = slots, ends_ms = ends_ms }
end
