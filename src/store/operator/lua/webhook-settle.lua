#!lua flags=allow-oom
-- Ends an attempt to send a batch.
-- KEYS: state, events
-- ARGV: the batch's id, then "delivered", or "abandoned", or "failed" with the reason and the milliseconds to wait
-- @include webhook-layout
local batch = call('HMGET', state, 'id', 'count')
if batch[1] ~= ARGV[1] then return 0 end

if ARGV[2] == 'delivered' then
  call('HDEL', state, 'id', 'madeAt', 'count', 'events', 'dueAt', 'failures', 'error')
  call('HINCRBY', state, 'delivered', batch[2])
  call('HSET', state, 'deliveredAt', clock())
elseif ARGV[2] == 'failed' then
  call('HINCRBY', state, 'failures', '1')
  call('HSET', state, 'error', ARGV[3], 'dueAt', clock() + ARGV[4])
else
  call('HDEL', state, 'dueAt')
end
return 1
