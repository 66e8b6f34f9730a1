-- Runs the steps in ARGV[3] under the policies in ARGV[2]; batch.rs writes both. Each key is read
-- once and written once. Returns the time, a letter for each decision, and the values as they
-- were, with 0 for one that cannot be read.

local MORE, SHADOW, NO_CHARGE, NO_LOCK = 1, 2, 4, 8
local REFUND, DEBT, RELEASE, RENEW, LOCK, RESET = 16, 17, 18, 19, 20, 21

-- `unpack` has room for about 8,000 values.
local CHUNK = 1000

local function has(flags, flag)
  return flags % (2 * flag) >= flag
end

local function read_limit(text, position)
  local kind, count, period_ms, capacity, lock, after = read('<BI5I5I5I7', text, position)
  return {
    kind = kind, algorithm = algorithms[kind % 8], counts_calls = has(kind, 8), ordinal = floor(kind / 16),
    count = count, period = period_ms * 1000, capacity = capacity, lock = lock,
  }, after
end

local policies, text, position = {}, ARGV[2], 1
while position <= #text do
  local policy, limits = {}, text:byte(position)
  position = position + 1
  for index = 1, limits do
    policy[index], position = read_limit(text, position)
  end
  policies[#policies + 1] = policy
end

local values, entries = {}, {}

local function spoil(index)
  values[index], entries[index] = 0, { closed_until = math.huge, banned_until = math.huge, is_spoilt = true }
end

for first = 1, #KEYS, CHUNK do
  local absent = {}
  for offset, value in ipairs(redis.call('MGET', unpack(KEYS, first, math.min(first + CHUNK - 1, #KEYS)))) do
    local index = first + offset - 1
    values[index] = value
    if value then
      local is_sound, entry = pcall(decode, value)
      entries[index] = entry
      if not is_sound then
        spoil(index)
      end
    else
      entries[index], absent[#absent + 1] = new_entry(new_stamp, 0), KEYS[index]
    end
  end
  -- MGET does not tell a missing key from one that holds a list or a hash.
  if #absent > 0 and redis.call('EXISTS', unpack(absent)) > 0 then
    for index = first, #values do
      if not values[index] and redis.call('EXISTS', KEYS[index]) == 1 then
        spoil(index)
      end
    end
  end
end

local function adjust(step, key, number, amount, lease)
  local entry = entries[key]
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
    entries[key].leases, entries[key].is_changed = entry.leases, values[key] ~= false or entry.is_changed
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

local answers, decided, claims = {}, 0, nil
text, position = ARGV[3], 1
while position <= #text do
  local step, key, number, amount, lease
  step, key, number, amount, lease, position = read('<BI3I3dI6', text, position)
  local entry = entries[key]
  if step >= REFUND then
    adjust(step, key, number, amount, lease)
  elseif step == 0 and not claims and passes(entry, policies[number], amount) then
    charge(entry, policies[number], amount, lease)
    decided = decided + 1
    answers[decided] = 'y'
  else
    claims = claims or {}
    claims[#claims + 1] = { entry = entry, policy = policies[number], cost = amount, lease = lease, is_shadow = has(step, SHADOW) }
    if not has(step, MORE) then
      decided = decided + 1
      answers[decided], claims = decide(claims, not has(step, NO_CHARGE), not has(step, NO_LOCK)) and 'y' or 'n', nil
    end
  end
end

for index = 1, #entries do
  if entries[index].is_changed then
    store(KEYS[index], entries[index])
  end
end

return { real_now, table.concat(answers), values }
