-- The newest run is `at` and `units`. The rest stay packed in `older`, so a call reads only
-- those that have expired.
makers[3] = function()
  local RUN, RUN_BYTES, EXACT_RUNS = '<I7I7', 14, 100
  local ALONE, scratch = '<BI6I6c11I7I7I7H', {}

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

  local function charge(cell, limit, units)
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
  end

  return {
    read = function(cell, value, position)
      local runs
      cell.total, cell.at, cell.units, runs, position = read('<I7I7I7H', value, position)
      local after = position + runs * RUN_BYTES
      cell.older, cell.is_current = runs > 0 and value:sub(position, after - 1) or '', runs == 0
      return after
    end,
    write = function(cell)
      local runs = #cell.older / RUN_BYTES
      return pack('<BI5I5I7I7I7H', cell.kind, cell.count, cell.period / 1000, cell.total, cell.at, cell.units, runs) .. cell.older
    end,
    used = expire,
    charge = charge,
    alone = function(value, limit, units)
      local cell, version, stamp, expires_ms, start, runs = scratch, VERSION, new_stamp, 0, limit.start, 0
      if not value then
        cell.total, cell.at, cell.units = 0, 0, 0
      elseif #value < 47 then
        return
      else
        version, stamp, expires_ms, start, cell.total, cell.at, cell.units, runs = read(ALONE, value)
        if start ~= limit.start or version ~= VERSION or #value ~= 47 + runs * RUN_BYTES then
          return
        end
      end
      cell.period, cell.older, cell.is_current = limit.period, runs > 0 and value:sub(48) or '', runs == 0
      charge(cell, limit, units)
      if cell.total <= limit.capacity then
        local expires_ms, ttl_ms = expiry((cell.at + cell.period - now) / 1000, expires_ms)
        runs = #cell.older / RUN_BYTES
        return pack(ALONE, version, stamp, expires_ms, start, cell.total, cell.at, cell.units, runs) .. cell.older, ttl_ms
      end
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
