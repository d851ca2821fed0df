#!lua flags=allow-oom
-- Blocks an account, enrolled or not, or lifts the block, and rings so that its sessions notice.
-- KEYS: account
-- ARGV: 1 to block, 0 to lift
-- @include layout
if ARGV[1] == '1' then call('HSET', account, 'x', '1') else call('HDEL', account, 'x') end
return call('SPUBLISH', account, '')
