do
  local DAY = 86400e6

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

  algorithms[4] = {
    has_months = true,
    read = function(value, position, kind, count, period)
      local ends, used, after = read('<I7I7', value, position)
      return { kind = kind, count = count, period = period, ends = ends, used = used }, after
    end,
    write = function(cell)
      return pack('<BI5I5I7I7', cell.kind, cell.count, cell.period / 1000, cell.ends, cell.used)
    end,
    fresh = function(limit)
      return { kind = limit.kind, count = limit.count, period = limit.period, ends = 0, used = 0 }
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
