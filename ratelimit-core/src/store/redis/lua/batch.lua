-- Runs the steps in ARGV[3] under the policies in ARGV[2]; batch.rs writes both. Each key is read
-- once and written at most twice. Returns the time, a byte for each decision with how many of its
-- calls passed, and the values as they were, with 0 for one that cannot be read.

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
  local start = text:sub(position, position + 10)
  for index = 1, limits do
    policy[index], position = read_limit(text, position)
  end
  -- How a record of the first limit starts.
  policy[1].start, policy.alone = start, limits == 1 and policy[1].algorithm and policy[1].algorithm.alone
  policies[#policies + 1] = policy
end

-- `values` are as they were before this run, and `written` as an algorithm's `alone` has left them.
local values, written, entries = {}, {}, {}

for first = 1, #KEYS, CHUNK do
  local last, absent = math.min(first + CHUNK - 1, #KEYS), {}
  local chunk = call('MGET', unpack(KEYS, first, last))
  values = first == 1 and chunk or values
  for index = first, last do
    values[index] = chunk[index - first + 1]
    if not values[index] then
      absent[#absent + 1] = KEYS[index]
    end
  end
  -- MGET does not tell a missing key from one that holds a list or a hash.
  if #absent > 0 and call('EXISTS', unpack(absent)) > 0 then
    for index = first, last do
      if not values[index] and call('EXISTS', KEYS[index]) == 1 then
        values[index] = SPOILT
      end
    end
  end
end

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

local answers, decided, claims, keys = {}, 0, nil, KEYS
text, position = ARGV[3], 1
while position <= #text do
  local step, times, key, number, amount, lease, passed
  step, times, key, number, amount, lease, position = read('<BBI3I3dI6', text, position)
  local policy = policies[number]
  if step >= REFUND then
    adjust(step, key, number, amount, lease)
  elseif step == 0 and lease == 0 and not claims then
    local limit, value, expires_ms = policy[1], values[key], nil
    local units = limit.counts_calls and times or amount * times
    if policy.alone and units > 0 and value ~= SPOILT and not entries[key] and not written[key] then
      written[key], expires_ms = policy.alone(value, limit, units)
    end
    if expires_ms then
      call('SET', keys[key], written[key], 'PX', format('%d', expires_ms - real_ms))
    end
    passed = expires_ms and times or decide_like(entry_of(key), policy, amount, times)
  else
    claims = claims or {}
    claims[#claims + 1] = { entry = entry_of(key), policy = policy, cost = amount, lease = lease, is_shadow = has(step, SHADOW) }
    if not has(step, MORE) then
      passed, claims = decide(claims, not has(step, NO_CHARGE), not has(step, NO_LOCK)) and 1 or 0, nil
    end
  end
  if passed then
    decided = decided + 1
    answers[decided] = passed == 1 and '\1' or string.char(passed)
  end
end

for index = 1, #KEYS do
  if entries[index] and entries[index].is_changed then
    store(KEYS[index], entries[index])
  end
end

return { real_now, table.concat(answers), values }
