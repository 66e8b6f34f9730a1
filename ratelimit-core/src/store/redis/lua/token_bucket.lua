-- A level is `whole` units and `fraction` parts in `period`, since ticks would not fit a double.
makers[1] = function()
  local ALONE = '<BI6I6c11I7I7I6I7'

  -- The quotient and remainder of a * b / c. Exact for c below 2^46 and a quotient below 2^53.
  local function mul_div(a, b, c)
    local product = a * b
    if product < EXACT then
      local remainder = product % c
      return (product - remainder) / c, remainder
    end
    local whole, rest, quotient, remainder = floor(a / c), a % c, 0, 0
    for shift = 48, 0, -6 do
      local partial = remainder * 64 + rest * (floor(b / 2 ^ shift) % 64)
      quotient, remainder = quotient * 64 + floor(partial / c), partial % c
    end
    return whole * b + quotient, remainder
  end

  local function minus(whole, fraction, less_whole, less_fraction, period)
    whole, fraction = whole - less_whole, fraction - less_fraction
    if fraction < 0 then
      whole, fraction = whole - 1, fraction + period
    end
    if whole < 0 then
      return 0, 0
    end
    return whole, fraction
  end

  local function least(whole, fraction, other_whole, other_fraction)
    if other_whole < whole or (other_whole == whole and other_fraction < fraction) then
      return other_whole, other_fraction
    end
    return whole, fraction
  end

  local function drain(whole, fraction, rate, at)
    if now <= at or (whole == 0 and fraction == 0) then
      return whole, fraction
    end
    local drained, part = mul_div(now - at, rate.count, rate.period)
    return minus(whole, fraction, drained, part, rate.period)
  end

  local function rescale(from, to, whole, fraction)
    local scaled, remainder = mul_div(fraction, to.period, from.period)
    if remainder > 0 then
      scaled = scaled + 1
    end
    if scaled >= to.period then
      return whole + 1, 0
    end
    return whole, scaled
  end

  -- The level now, in the terms of `new`, of one that was reached at `at` under `old`.
  local function level(whole, fraction, at, old, new)
    if old.count == new.count and old.period == new.period then
      return drain(whole, fraction, old, at)
    end
    local old_whole, old_fraction = rescale(old, new, drain(whole, fraction, old, at))
    whole, fraction = rescale(old, new, whole, fraction)
    return least(old_whole, old_fraction, drain(whole, fraction, new, at))
  end

  return {
    is_bucket = true,
    read = function(cell, value, position)
      cell.at, cell.whole, cell.fraction, cell.returned, position = read('<I7I7I6I7', value, position)
      return position
    end,
    write = function(cell)
      return pack('<BI5I5I7I7I6I7', cell.kind, cell.count, cell.period / 1000, cell.at, cell.whole, cell.fraction, cell.returned)
    end,
    used = function(cell, limit)
      local whole, fraction = level(cell.whole, cell.fraction, cell.at, cell, limit)
      return fraction > 0 and whole + 1 or whole
    end,
    charge = function(cell, limit, units)
      local whole, fraction = level(cell.whole, cell.fraction, cell.at, cell, limit)
      cell.whole, cell.fraction = whole + units, fraction
      if now > cell.at then
        cell.at = now
      end
    end,
    -- The twin of `Rate::charge`, for a level whose ticks do fit.
    alone = function(value, limit, units)
      local version, stamp, expires_ms, start, at, whole, fraction, returned = VERSION, new_stamp, 0, limit.start, 0, 0, 0, 0
      if value then
        if #value ~= 51 then
          return
        end
        version, stamp, expires_ms, start, at, whole, fraction, returned = read(ALONE, value)
      end
      local period, later = limit.period, at > now and at or now
      local before = whole * period + fraction
      local left = before - (later - at) * limit.count
      local ticks = (left > 0 and left or 0) + units * period
      if start == limit.start and version == VERSION and before + ticks < EXACT and ticks <= limit.capacity * period then
        local expires_ms, ttl_ms = expiry((later - now + ticks / limit.count) / 1000, expires_ms)
        fraction = ticks % period
        return pack(ALONE, version, stamp, expires_ms, start, later, (ticks - fraction) / period, fraction, returned), ttl_ms
      end
    end,
    refund = function(cell, refund)
      local whole, fraction = held_at_least(cell, refund)
      whole, fraction = level(whole, fraction, refund.at, refund, cell)
      if whole > 0 or fraction > 0 then
        local less_whole, less_fraction = least(whole, fraction, refund.units, 0)
        whole, fraction = drain(cell.whole, cell.fraction, cell, cell.at)
        cell.whole, cell.fraction = minus(whole, fraction, less_whole, less_fraction, cell.period)
        cell.at = cell.at + since(cell.at)
        cell.returned = (cell.returned + refund.units) % RETURNED_MODULUS
      end
    end,
    left = function(cell)
      return cell.at - now + (cell.whole * cell.period + cell.fraction) / cell.count
    end,
  }
end
