makers[4] = function()
  local DAY, ALONE = 86400e6, '<BI6I6c11I7I7'

  local function new_year(year)
    local before = year - 1
    return (year - 1970) * 365 + floor(before / 4) - floor(before / 100) + floor(before / 400) - 477
  end

  local function next_month_day(day)
    local year = 1970 + floor(day / 366)
    while new_year(year + 1) <= day do
      year = year + 1
    end
    local first = new_year(year)
    for _, days in ipairs({ 31, new_year(year + 1) - first - 337, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31 }) do
      if first <= day then
        first = first + days
      end
    end
    return first
  end

  local function window_end(period)
    if period == 0 then
      return next_month_day(floor(now / DAY)) * DAY
    end
    local shift = period % (7 * DAY) == 0 and 3 * DAY or 0
    return now + period - (now + shift) % period
  end

  return {
    has_months = true,
    read = function(cell, value, position)
      cell.ends, cell.used, position = read('<I7I7', value, position)
      return position
    end,
    write = function(cell)
      return pack('<BI5I5I7I7', cell.kind, cell.count, cell.period / 1000, cell.ends, cell.used)
    end,
    used = function(cell)
      return now < cell.ends and cell.used or 0
    end,
    charge = function(cell, _, units)
      if now >= cell.ends then
        cell.ends, cell.used = window_end(cell.period), 0
      end
      cell.used = cell.used + units
    end,
    alone = function(value, limit, units)
      local version, stamp, expires_ms, start, ends, used = VERSION, new_stamp, 0, limit.start, 0, 0
      if value then
        if #value ~= 38 then
          return
        end
        version, stamp, expires_ms, start, ends, used = read(ALONE, value)
      end
      if now >= ends then
        ends, used = window_end(limit.period), 0
      end
      if start == limit.start and version == VERSION and used + units <= limit.capacity then
        local expires_ms, ttl_ms = expiry((ends - now) / 1000, expires_ms)
        return pack(ALONE, version, stamp, expires_ms, start, ends, used + units), ttl_ms
      end
    end,
    refund = function(cell, refund)
      if refund.at == cell.ends then
        cell.used = take_back(cell.used, refund.units)
      end
    end,
    left = function(cell)
      return cell.ends - now
    end,
  }
end
