-- An account's duplicate window, included by every script that has the secret of its digests as its first argument.
-- It holds a keyed 8-byte digest of each acknowledged message, in two generations. The current one replaces the previous
-- one when it is full or a day old, so a digest stays for a day, or until WINDOW more have come.
-- A generation is a hash of 256 buckets, each a string of digests, because that is compact under Redis's default settings.
local window_secret = ARGV[1]
local WINDOW = 10000

-- Gives each message a `digest`, and returns their buckets. The two are made from different bits of one hash.
local function hash_messages(messages)
  local buckets = {}
  for i, message in ipairs(messages) do
    local hex = redis.sha1hex(window_secret .. message.dedup_id)
    message.digest = struct.pack('>I4I4', tonumber(sub(hex, 1, 8), 16), tonumber(sub(hex, 9, 16), 16))
    buckets[i] = sub(hex, 17, 18)
  end
  return buckets
end

-- Sets `in_window` on each of the messages that is in the window.
local function find_in_window(messages, has_format_1_window, now)
  local buckets = hash_messages(messages)
  local current = call('HMGET', account .. CURRENT_WINDOW, unpack(buckets))
  local previous = call('HMGET', account .. PREVIOUS_WINDOW, unpack(buckets))
  for i, message in ipairs(messages) do
    local seen_at = has_format_1_window and call('ZSCORE', account .. FORMAT_1_WINDOW, message.dedup_id)
    message.in_window = current[i] and string.find(current[i], message.digest, 1, true)
      or previous[i] and string.find(previous[i], message.digest, 1, true)
      or seen_at and tonumber(seen_at) > now - DAY
  end
end

local function add_to_window(messages, now)
  local generation, buckets = account .. CURRENT_WINDOW, hash_messages(messages)
  local stored = call('HMGET', generation, WINDOW_START, WINDOW_COUNT, unpack(buckets))
  local started_at = table.remove(stored, 1)
  local count = (table.remove(stored, 1) or 0) + #messages
  local filled, updates = {}, {}
  for i, bucket in ipairs(buckets) do filled[bucket] = (filled[bucket] or stored[i] or '') .. messages[i].digest end
  for bucket, digests in pairs(filled) do push(updates, bucket, digests) end
  if not started_at then push(updates, WINDOW_START, digits(now)) end
  call('HSET', generation, WINDOW_COUNT, count, unpack(updates))
  -- A generation takes digests for a day, and must keep the last of them for another.
  if not started_at then call('PEXPIRE', generation, 2 * DAY / 1000)
  elseif count >= WINDOW or now - started_at >= DAY then
    call('PEXPIRE', generation, DAY / 1000)
    call('RENAME', generation, account .. PREVIOUS_WINDOW)
  end
end
