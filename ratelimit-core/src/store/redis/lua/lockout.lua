makers[5] = function()
  local function is_open(cell)
    return now < cell.locked_until or (now < cell.ends and cell.used > 0)
  end

  return {
    read = function(cell, value, position)
      cell.ends, cell.used, cell.locked_until, position = read('<I7I7I7', value, position)
      return position
    end,
    write = function(cell)
      return pack('<BI5I5I7I7I7', cell.kind, cell.count, cell.period / 1000, cell.ends, cell.used, cell.locked_until)
    end,
    used = function(cell)
      return is_open(cell) and cell.used or 0
    end,
    charge = function(cell, _, units)
      if not is_open(cell) then
        cell.ends, cell.used, cell.locked_until = now + cell.period, 0, 0
      end
      cell.used = cell.used + units
    end,
    refund = function(cell, refund)
      if refund.at == cell.ends then
        cell.used = take_back(cell.used, refund.units)
        if cell.used < cell.count then
          cell.locked_until = 0
        end
      end
    end,
    start_lock = function(cell, limit)
      cell.count, cell.locked_until = limit.count, math.max(cell.ends, now + limit.lock)
    end,
    left = function(cell)
      return math.max(cell.ends, cell.locked_until) - now
    end,
  }
end
