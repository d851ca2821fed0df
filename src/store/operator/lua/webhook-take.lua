#!lua flags=allow-oom
-- Gives the next batch to one sender of the fleet, for a time. With nothing due, writes nothing.
-- KEYS: state, events
-- ARGV: an id for a new batch, most events in it, milliseconds for the attempt
-- Returns { id, when it was made, events, failures so far }, or nothing.
-- @include webhook-layout
local now = clock()
local held = call('HMGET', state, 'dueAt', 'id')
if (tonumber(held[1]) or 0) > now then return false end

if not held[2] then
  local parts, total = {}, 0
  while true do
    local count, events = shift(ARGV[2] - total)
    if not count then break end
    parts[#parts + 1], total = events, total + count
  end
  if total == 0 then return false end
  call('HSET', state, 'id', ARGV[1], 'madeAt', now, 'count', total, 'events', table.concat(parts, ','))
end
call('HSET', state, 'dueAt', now + ARGV[3])
return call('HMGET', state, 'id', 'madeAt', 'events', 'failures')
