makers[2] = function()
  local function refilled(step, used, rate)
    local elapsed = since(step)
    local steps = floor(elapsed / rate.period)
    used = take_back(used, steps * rate.count)
    return step + (used == 0 and elapsed or steps * rate.period), used
  end

  -- The step and level now, in the terms of `new`, of a bucket last charged under `old`.
  local function adopt(step, used, old, new)
    local _, by_old = refilled(step, used, old)
    local new_step, by_new = refilled(step, used, new)
    return refilled(new_step, math.min(by_old, by_new), new)
  end

  return {
    is_bucket = true,
    read = function(cell, value, position)
      cell.step, cell.used, cell.returned, position = read('<I7I7I7', value, position)
      return position
    end,
    write = function(cell)
      return pack('<BI5I5I7I7I7', cell.kind, cell.count, cell.period / 1000, cell.step, cell.used, cell.returned)
    end,
    used = function(cell, limit)
      local _, used = adopt(cell.step, cell.used, cell, limit)
      return used
    end,
    charge = function(cell, limit, units)
      local step, used = adopt(cell.step, cell.used, cell, limit)
      cell.step, cell.used = step, used + units
    end,
    refund = function(cell, refund)
      local _, held = adopt(refund.at, (held_at_least(cell, refund)), refund, cell)
      if held > 0 then
        local step, used = refilled(cell.step, cell.used, cell)
        cell.step, cell.used = step, take_back(used, math.min(held, refund.units))
        cell.returned = (cell.returned + refund.units) % RETURNED_MODULUS
      end
    end,
    left = function(cell)
      return cell.step + math.ceil(cell.used / cell.count) * cell.period - now
    end,
  }
end
