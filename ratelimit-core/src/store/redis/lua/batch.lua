-- Reads the keys, and the steps in ARGV[3] under the policies in ARGV[2]; batch.rs writes both. Each
-- key is read once and written at most twice. The reply is the time, a byte for each decision with how
-- many of its calls passed, and the values as they were, with `SPOILT` for one that cannot be read.

local MORE, SHADOW, NO_CHARGE, NO_LOCK = 1, 2, 4, 8
local REFUND, DEBT, RELEASE, RENEW, LOCK, RESET = 16, 17, 18, 19, 20, 21

local STEP, REFUND_BYTES, SPOILT = '<BBI3I3dI6', 71, 0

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

-- `values` are as they were before this run. Once a step has named a key, `written` has what an
-- algorithm's `alone` made of it, or false.
local keys, values, written = KEYS, {}, {}

for first = 1, #keys, CHUNK do
  local last, absent = math.min(first + CHUNK - 1, #keys), {}
  local chunk = call('MGET', unpack(keys, first, last))
  if first == 1 then
    values = chunk
  else
    for index = first, last do
      values[index] = chunk[index - first + 1]
    end
  end
  for index = first, last do
    if not values[index] then
      absent[#absent + 1] = keys[index]
    end
  end
  -- MGET does not tell a missing key from one that holds a list or a hash.
  if #absent > 0 and call('EXISTS', unpack(absent)) > 0 then
    for index = first, last do
      if not values[index] and call('EXISTS', keys[index]) == 1 then
        values[index] = SPOILT
      end
    end
  end
end

-- Takes the steps that `alone` can. It leaves `rest`, the places of the others and of their answers.
local answers, decided, rest, is_joined = {}, 0, {}, false
text, position = ARGV[3], 1
while position <= #text do
  local step, times, key, number, amount, _, after = read(STEP, text, position)
  local charged, ttl_ms
  if step == 0 and not is_joined and written[key] == nil then
    local policy, value = policies[number], values[key]
    local units = policy[1].counts_calls and times or amount * times
    if policy.alone and units > 0 and value ~= SPOILT then
      charged, ttl_ms = policy.alone(value, policy[1], units)
    end
  end
  if charged then
    if ttl_ms then
      call('SET', keys[key], charged, 'PX', format('%d', ttl_ms))
    elseif #charged == #values[key] then
      call('SETRANGE', keys[key], '0', charged)
    else
      call('SET', keys[key], charged, 'KEEPTTL')
    end
    decided = decided + 1
    answers[decided] = times == 1 and '\1' or string.char(times)
  else
    is_joined = step < REFUND and has(step, MORE)
    if step < REFUND and not is_joined then
      decided = decided + 1
      answers[decided] = '\0'
    end
    rest[#rest + 1] = position
    rest[#rest + 1] = decided
    after = step == REFUND and after + number * REFUND_BYTES or after
  end
  written[key], position = charged or written[key] or false, after
end

-- Most runs end here, and are spared making the functions that follow.
if #rest == 0 then
  return { real_now, table.concat(answers), values }
end
