-- Takes the steps that batch.lua has left, on entries that are decoded once and stored at the end.

local entries = {}

local function entry_of(key)
  local entry, value = entries[key], written[key] or values[key]
  if not entry then
    local is_sound = not value
    if value and value ~= SPOILT then
      is_sound, entry = pcall(decode, value)
    end
    if not is_sound then
      values[key], entry = SPOILT, { closed_until = math.huge, banned_until = math.huge, is_spoilt = true }
    end
    entry = entry or new_entry(new_stamp, 0)
    entries[key] = entry
  end
  return entry
end

local function adjust(step, key, number, amount, lease)
  local entry = entry_of(key)
  if step == REFUND then
    for _ = 1, number do
      local refund
      refund, position = read_limit(text, position)
      refund.at, refund.used, refund.fraction, refund.returned, refund.charged, refund.units, position = read('<dddddd', text, position)
      local cell = amount == entry.stamp and cell_of(entry, refund)
      if cell then
        refund.algorithm.refund(cell, refund)
        entry.is_changed = true
      end
    end
  elseif step == RESET then
    entries[key] = new_entry((entry.stamp or new_stamp) + 1, 0)
    entries[key].leases, entries[key].is_changed = entry.leases, written[key] or values[key] or entry.is_changed
  elseif entry.is_spoilt then
    return
  elseif step == DEBT then
    for _, limit in ipairs(policies[number]) do
      if not limit.counts_calls then
        charge_limit(entry, limit, math.min(amount, take_back(MAX_USED, used_of(entry, limit))))
      end
    end
  elseif step == RELEASE and entry.leases then
    entry.leases[lease], entry.is_changed = nil, true
  elseif step == RENEW then
    hold_lease(entry, lease, number, real_ms + lease_ms)
    entry.is_changed = true
  elseif step == LOCK then
    entry.banned_until, entry.is_changed = math.max(entry.banned_until, now + amount), true
  end
  find_locks(entries[key])
end

-- Decides `times` like calls on one key that has no shadow or slots, and returns how many pass.
local function decide_like(entry, policy, cost, times)
  if passes(entry, policy, cost * times, times) then
    charge(entry, policy, cost * times, 0, times)
    return times
  end
  for passed = 0, times - 1 do
    -- The calls after a refusal would meet the same.
    if not decide({ { entry = entry, policy = policy, cost = cost, lease = 0, is_shadow = false } }, true, true) then
      return passed
    end
  end
  return times
end

local claims
for index = 1, #rest, 2 do
  local step, times, key, number, amount, lease, passed
  step, times, key, number, amount, lease, position = read(STEP, text, rest[index])
  local policy = policies[number]
  if step >= REFUND then
    adjust(step, key, number, amount, lease)
  elseif step == 0 and lease == 0 and not claims then
    passed = decide_like(entry_of(key), policy, amount, times)
  else
    claims = claims or {}
    claims[#claims + 1] = { entry = entry_of(key), policy = policy, cost = amount, lease = lease, is_shadow = has(step, SHADOW) }
    if not has(step, MORE) then
      passed, claims = decide(claims, not has(step, NO_CHARGE), not has(step, NO_LOCK)) and 1 or 0, nil
    end
  end
  if passed then
    answers[rest[index + 1]] = string.char(passed)
  end
end

for index = 1, #keys do
  if entries[index] and entries[index].is_changed then
    store(keys[index], entries[index])
  end
end

return { real_now, table.concat(answers), values }
