-- One key's value. Its array part holds the cells. docs/redis.md gives the format.

-- Calls pass only from `closed_until` on.
local function find_locks(entry)
  local closed_until = entry.banned_until
  for index = 1, #entry do
    local locked_until = entry[index].locked_until
    if locked_until and locked_until > closed_until then
      closed_until = locked_until
    end
  end
  entry.closed_until = closed_until
end

local function new_entry(stamp, expires_ms)
  return { nil, stamp = stamp, expires_ms = expires_ms, banned_until = 0, closed_until = 0, is_changed = false }
end

-- The spare fields make room for any algorithm's own.
local function new_cell(kind, count, period)
  return { kind = kind, count = count, period = period, at = nil, used = nil }
end

-- Raises an error if the value is not one that this script wrote.
local function decode(value)
  local version, stamp, expires_ms, position = read('<BI6I6', value)
  local entry = new_entry(stamp, expires_ms)
  while position <= #value do
    local kind = value:byte(position)
    local algorithm = algorithms[kind % 8]
    if algorithm then
      local count, period_ms, state = read('<I5I5', value, position + 1)
      assert(count > 0 and (period_ms > 0 or algorithm.has_months))
      local cell = new_cell(kind, count, period_ms * 1000)
      entry[#entry + 1], position = cell, algorithm.read(cell, value, state)
    elseif kind == BAN then
      entry.banned_until, position = read('<I7', value, position + 1)
    else
      assert(kind % 16 == LEASE)
      local id, ends_ms
      id, ends_ms, position = read('<I6I6', value, position + 1)
      if ends_ms > real_ms then
        hold_lease(entry, id, floor(kind / 16) + 1, ends_ms)
      end
    end
  end
  assert(version == VERSION and position == #value + 1 and #value > 13)
  find_locks(entry)
  return entry
end

local function store(key, entry)
  local records, left = '', entry.banned_until - now
  if left > 0 then
    records = pack('<BI7', BAN, entry.banned_until)
  end
  for index = 1, #entry do
    local cell = entry[index]
    local algorithm = algorithms[cell.kind % 8]
    local cell_left = algorithm.left(cell)
    -- A bucket's running total of refunds keeps old ones honest, so it stays when it has recovered.
    if cell_left > 0 or algorithm.is_bucket then
      records, left = records .. algorithm.write(cell), cell_left > left and cell_left or left
    end
  end
  local expires_ms = expiry(left / 1000, entry.expires_ms)
  if entry.leases then
    local leases = { records }
    for id, lease in pairs(entry.leases) do
      leases[#leases + 1] = pack('<BI6I6', LEASE + 16 * (lease.slots - 1), id, lease.ends_ms)
    end
    records, expires_ms = table.concat(leases), #leases > 1 and math.max(expires_ms, real_ms + lease_ms) or expires_ms
  end
  if records == '' then
    return call('DEL', key)
  end
  call('SET', key, pack('<BI6I6', VERSION, entry.stamp, expires_ms) .. records, 'PX', format('%d', expires_ms - real_ms))
end

-- The twin of `Limit::shares_state_with`.
local function cell_of(entry, limit)
  for index = 1, #entry do
    local cell = entry[index]
    if cell.kind == limit.kind and (cell.period == limit.period or limit.algorithm.is_bucket) then
      return cell
    end
  end
end

local function used_of(entry, limit)
  if not limit.algorithm then
    return slots_held(entry, limit)
  end
  local cell = cell_of(entry, limit)
  return cell and limit.algorithm.used(cell, limit) or 0
end

local function charge_limit(entry, limit, units)
  local cell = cell_of(entry, limit)
  if not cell then
    cell = new_cell(limit.kind, limit.count, limit.period)
    limit.algorithm.read(cell, FRESH, 1)
    entry[#entry + 1] = cell
  end
  limit.algorithm.charge(cell, limit, units)
  cell.count, cell.period, entry.is_changed = limit.count, limit.period, true
end
