-- The twin of `decision::decide`. A claim is an `entry`, a `policy`, a `cost` and a `lease`.

-- `calls` is 1 unless `cost` is the sum of several calls'.
local function has_room(entry, limit, cost, calls)
  local units = limit.counts_calls and (calls or 1) or cost
  return units == 0 or used_of(entry, limit) + units <= limit.capacity
end

local function passes(entry, policy, cost, calls)
  if entry.closed_until > now then
    return false
  end
  for index = 1, #policy do
    if not has_room(entry, policy[index], cost, calls) then
      return false
    end
  end
  return true
end

local function charge(entry, policy, cost, lease, calls)
  for index = 1, #policy do
    local limit = policy[index]
    local units = limit.counts_calls and (calls or 1) or cost
    if not limit.algorithm then
      hold_lease(entry, lease, limit.ordinal + 1, real_ms + lease_ms)
      entry.is_changed = true
    elseif units > 0 then
      charge_limit(entry, limit, units)
    end
  end
end

local function only_lockouts_object(claim)
  for _, limit in ipairs(claim.policy) do
    local can_trip = limit.lock > 0 and (limit.counts_calls or claim.cost <= limit.capacity)
    if not can_trip and not has_room(claim.entry, limit, claim.cost) then
      return false
    end
  end
  return claim.entry.closed_until <= now
end

local function trip_lockouts(claim)
  local entry = claim.entry
  for _, limit in ipairs(claim.policy) do
    if not has_room(entry, limit, claim.cost) then
      limit.algorithm.start_lock(cell_of(entry, limit), limit)
      entry.is_changed = true
    end
  end
  find_locks(entry)
end

local function all_enforced(claims, holds)
  for _, claim in ipairs(claims) do
    if not claim.is_shadow and not holds(claim) then
      return false
    end
  end
  return true
end

local function claim_passes(claim)
  return passes(claim.entry, claim.policy, claim.cost)
end

local function decide(claims, may_charge, may_lock)
  local admitted = may_charge and all_enforced(claims, claim_passes)
  may_lock = may_lock and (admitted or all_enforced(claims, only_lockouts_object))
  for _, claim in ipairs(claims) do
    if admitted and (not claim.is_shadow or claim_passes(claim)) then
      charge(claim.entry, claim.policy, claim.cost, claim.lease)
    elseif may_lock and claim.is_shadow == admitted and only_lockouts_object(claim) then
      trip_lockouts(claim)
    end
  end
  return admitted
end
