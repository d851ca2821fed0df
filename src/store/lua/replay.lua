#!lua flags=allow-oom
-- Tells whether an account has sent this envelope before, among its last 1,000 that changed something.
-- KEYS: account, requests
-- ARGV: the envelope's fingerprint, 1 to remember it
-- Returns 1 for a replay.
-- @include layout
local WINDOW, KEEP_SECONDS = 1000, 30 * 86400
local state = call('HMGET', account, 'n', 'x')
local refused = refusal(state[1], state[2])
if refused then return refused end

if call('ZSCORE', KEYS[2], ARGV[1]) then return 1 end
if ARGV[2] == '1' then
  call('ZADD', KEYS[2], digits(clock()), ARGV[1])
  call('ZREMRANGEBYRANK', KEYS[2], '0', -WINDOW - 1)
  call('EXPIRE', KEYS[2], KEEP_SECONDS)
end
return 0
