#!lua flags=allow-oom
-- Writes the format version and the relay's secrets unless they are there, so that all nodes agree on one set.
-- KEYS: meta
-- ARGV: format version, secrets
-- Returns { format version, secrets } as stored. Always writes, so that WAIT covers another node's attempt too.
if redis.call('HSETNX', KEYS[1], 'format', ARGV[1]) == 1 then redis.call('HSET', KEYS[1], 'secrets', ARGV[2]) end
redis.call('HINCRBY', KEYS[1], 'format', '0')
return redis.call('HMGET', KEYS[1], 'format', 'secrets')
