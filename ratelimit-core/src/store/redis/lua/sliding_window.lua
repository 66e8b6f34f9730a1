-- The newest run is `at` and `units`. The rest stay packed in `older`, so a call reads only
-- those that have expired.
do
  local RUN, RUN_BYTES, EXACT_RUNS = '<I7I7', 14, 100

  local function expire(cell)
    local horizon, older, position = now - cell.period, cell.older, 1
    if cell.at <= horizon then
      cell.older, cell.total, cell.units = '', 0, 0
    elseif not cell.is_current then
      while position < #older do
        local at, units = read(RUN, older, position)
        if at > horizon then
          break
        end
        cell.total, position = cell.total - units, position + RUN_BYTES
      end
      cell.older, cell.is_current = older:sub(position), true
    end
    return cell.total
  end

  algorithms[3] = {
    read = function(value, position, kind, count, period)
      local total, at, units, runs, start = read('<I7I7I7H', value, position)
      local after = start + runs * RUN_BYTES
      local older = value:sub(start, after - 1)
      return { kind = kind, count = count, period = period, total = total, at = at, units = units, older = older }, after
    end,
    write = function(cell)
      local runs = #cell.older / RUN_BYTES
      return pack('<BI5I5I7I7I7H', cell.kind, cell.count, cell.period / 1000, cell.total, cell.at, cell.units, runs) .. cell.older
    end,
    fresh = function(limit)
      return { kind = limit.kind, count = limit.count, period = limit.period, total = 0, at = 0, units = 0, older = '' }
    end,
    used = expire,
    charge = function(cell, limit, units)
      local total, gap = expire(cell), since(cell.at)
      local at = cell.at + gap
      if gap == 0 or ((limit.count > EXACT_RUNS or total >= EXACT_RUNS) and gap <= at % (cell.period / EXACT_RUNS)) then
        cell.units = cell.units + units
      else
        if cell.units > 0 then
          cell.older = cell.older .. pack(RUN, cell.at, cell.units)
        end
        cell.units = units
      end
      cell.at, cell.total = at, total + units
    end,
    refund = function(cell, refund)
      if refund.at + cell.period <= now then
        return
      end
      local older = cell.older
      for position = 1, #older, RUN_BYTES do
        local at, units = read(RUN, older, position)
        if at >= refund.at then
          local left = take_back(units, refund.units)
          cell.older = older:sub(1, position - 1) .. (left > 0 and pack(RUN, at, left) or '') .. older:sub(position + RUN_BYTES)
          cell.total = cell.total - units + left
          return
        end
      end
      local left = take_back(cell.units, refund.units)
      cell.total, cell.units = cell.total - cell.units + left, left
    end,
    left = function(cell)
      return cell.at + cell.period - now
    end,
  }
end
