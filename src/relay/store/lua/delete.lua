#!lua flags=allow-oom
-- For each account, deletes exactly the listed messages. Only this and erase.lua delete messages. Each reply is
-- { messages, bytes, oldest, newest, last position, pushed messages, messages deleted, their bytes, longest wait }.
-- Invariant: no key is touched after it may have been emptied, which would fail halfway while its slot moves.
-- @include layout
-- @include index
-- @include pushed
-- @include window
-- @include each-account
local redeliver_after = tonumber(ARGV[2])
local FIRST_CALL = 3
local now = clock()

-- Returns the account's state, and a record of each listed message with its `entry` and the `key_bytes` of its key.
local function read_listed(first, last)
  local fields, listed = { MESSAGES, BYTES, STREAMS, LAST_POSITION, LATE_PUSH, BLOCKED }, {}
  local at = #fields
  for i = first, last do
    local key, dedup_id = key_of(ARGV[i]), dedup_id_of(ARGV[i])
    push(listed, { id = ARGV[i], key = key, dedup_id = dedup_id, entry = false, key_bytes = false, digest = false })
    push(fields, ENTRY .. dedup_id, KEY_BYTES .. key)
  end
  local values = call('HMGET', account, unpack(fields))
  local messages, bytes, streams, last_position, late_push, blocked = unpack(values, 1, at)
  for _, message in ipairs(listed) do message.entry, message.key_bytes, at = values[at + 1], values[at + 2], at + 2 end
  local state = {
    [MESSAGES] = messages, [BYTES] = bytes, [STREAMS] = streams, [LAST_POSITION] = last_position, [LATE_PUSH] = late_push,
    [BLOCKED] = blocked,
  }
  return state, listed
end

-- A call's arguments are a flag, and then distinct delivery ids.
return each_account(FIRST_CALL, function(first, last)
  local is_discard = ARGV[first] == '1' -- A purge or retention. A block does not stop this, and the messages may be sent again.
  local state, listed = read_listed(first + 1, last)
  require_account(state, is_discard)

  local deleted, stale_fields, members, by_key = {}, {}, {}, {}
  local bytes, earliest = 0, now
  for _, message in ipairs(listed) do
    local position, size, suffix
    if message.entry then position, size, suffix = read_entry(message.entry) end
    if suffix == suffix_of(message.id) then
      local queue = by_key[message.key] or { bytes_left = message.key_bytes, positions = {} }
      bytes, earliest = bytes + size, math.min(earliest, tonumber(position))
      by_key[message.key], queue.bytes_left = queue, queue.bytes_left - size
      push(queue.positions, position)
      push(deleted, message)
      push(stale_fields, ENTRY .. message.dedup_id)
      push(members, index_members(message.dedup_id, position))
    end
  end

  local messages_left, bytes_left, streams = state[MESSAGES] - #deleted, state[BYTES] - bytes, state[STREAMS]
  if #deleted > 0 then
    local updates = is_discard and {} or { ACKNOWLEDGED_AT, digits(now) }
    for key, queue in pairs(by_key) do
      if queue.bytes_left == 0 then
        call('DEL', stream_of(key))
        streams = streams - 1
        push(stale_fields, KEY_BYTES .. key, POLL_MARKS .. key)
      else
        call('XDEL', stream_of(key), unpack(queue.positions))
        push(updates, KEY_BYTES .. key, queue.bytes_left)
      end
    end
    call('ZREM', index, unpack(members))
    call('HDEL', account, unpack(stale_fields))
    call('HSET', account, MESSAGES, messages_left, BYTES, bytes_left, STREAMS, streams, unpack(updates))
    if not is_discard then add_to_window(deleted, now) end
  end

  local oldest, newest = 0, 0
  if messages_left > 0 then oldest, newest = span(WHOLE_ACCOUNT) end
  local pushed = count_pushed(WHOLE_ACCOUNT, newest, state, redeliver_after)
  return { messages_left, bytes_left, oldest, newest, tonumber(state[LAST_POSITION]), pushed, #deleted, bytes, now - earliest }
end)
