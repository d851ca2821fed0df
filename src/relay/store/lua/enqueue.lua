#!lua
-- For each account, stores a batch of requests, each whole or not at all, and notifies the account's subscribers once.
-- Each reply is { subscribers, depth, then for each request: messages stored or a negative code, and their bytes, then a
-- wake-up if one is to be indexed }.
-- Invariant: nothing is written to an account until every check of its batch is made.
-- @include layout
-- @include index
-- @include quota
-- @include window
-- @include wake-up
-- @include each-account
local max_messages, max_bytes = tonumber(ARGV[2]), tonumber(ARGV[3])
local wake_up_timing = ARGV[4] -- Empty unless a push provider is configured.
local FIRST_CALL = 5
local NOT_HELD, QUEUE_FULL, STORE_FULL, IS_BLOCKED, OUT_OF_ORDER = -1, -2, -3, -4, -5
local MAX_COPY_BYTES = 256 * 1024
local now = clock()

-- Each record is made with all its members, because a Lua table is copied whenever it grows.
local function add_message(batch, id, body, queue)
  local dedup_id = dedup_id_of(id)
  local message = {
    id = id, body = body, queue = queue, dedup_id = dedup_id, entry_field = ENTRY .. dedup_id,
    entry = false, digest = false, in_window = false,
  }
  push(batch.messages, message)
  return message
end

local function queue_of(batch, key)
  batch.queues[key] = batch.queues[key] or { stream = stream_of(key), is_held = false, bytes = false, added = 0 }
  return batch.queues[key]
end

-- Each request is a count, the id of a message that must be stored before it or '', and `count` pairs of delivery id and body.
local function read_requests(batch, at, last)
  local requests = {}
  while at <= last do
    local queue = queue_of(batch, key_of(ARGV[at + 2]))
    local request = { queue = queue, after = ARGV[at + 1] ~= '' and add_message(batch, ARGV[at + 1], '', queue) }
    for i = 1, ARGV[at] do request[i] = add_message(batch, ARGV[at + 2 * i], ARGV[at + 2 * i + 1], queue) end
    push(requests, request)
    at = at + 2 + 2 * #request
  end
  return requests
end

-- Returns the account's state, and fills in what its hash says of each message and each queue.
local function read_state(batch)
  local fields = { MESSAGES, BYTES, STREAMS, TEXT_BYTES, LAST_POSITION, BLOCKED, HAS_FORMAT_1_WINDOW }
  local at = #fields
  for i, message in ipairs(batch.messages) do fields[at + i] = message.entry_field end
  for key in pairs(batch.queues) do push(fields, HELD .. key, KEY_BYTES .. key) end
  local values = call('HMGET', account, unpack(fields))
  local messages, bytes, streams, text_bytes, last_position, blocked, has_format_1_window = unpack(values, 1, at)
  for _, message in ipairs(batch.messages) do message.entry, at = values[at + 1], at + 1 end
  for _, queue in pairs(batch.queues) do queue.is_held, queue.bytes, at = values[at + 1], values[at + 2], at + 2 end
  return {
    [MESSAGES] = tonumber(messages), [BYTES] = tonumber(bytes), [STREAMS] = tonumber(streams), [TEXT_BYTES] = text_bytes,
    [LAST_POSITION] = last_position, [BLOCKED] = blocked, [HAS_FORMAT_1_WINDOW] = has_format_1_window,
  }
end

local function is_duplicate(batch, message)
  -- A waiting message counts only while its body is still there.
  if message.entry and not find_body(key_of(message.id), (read_entry(message.entry))) then inconsistent() end
  return message.entry or message.in_window or batch.is_accepted[message.dedup_id]
end

-- Beyond a limit, a key may hold a quarter of what is left up to twice that limit. So a flood of one key leaves the
-- account's other keys served.
local function is_within_share(key_holds, account_holds, limit) return key_holds <= (2 * limit - account_holds) / 4 end

-- Returns a negative code if a request's new messages must be refused. Otherwise it counts them against the account.
local function admit(batch, state, request, count, size)
  local queue = request.queue
  if not state[MESSAGES] or not queue.is_held then return NOT_HELD end
  if state[BLOCKED] then return IS_BLOCKED end
  if count == 0 then return nil end
  if request.after and not is_duplicate(batch, request.after) then return OUT_OF_ORDER end
  local messages, held, new_streams = state[MESSAGES], quota_bytes(state), queue.bytes and 0 or 1
  local key_size, key_count = (queue.bytes or 0) + size, queue.added + count
  if messages + count > max_messages then
    if not is_within_share(call('XLEN', queue.stream) + key_count, messages, max_messages) then return QUEUE_FULL end
  end
  if held + size + new_streams * STREAM_BYTES > max_bytes then
    if not is_within_share(key_size + STREAM_BYTES, held, max_bytes) then return QUEUE_FULL end
  end
  if batch.reserve_bytes > 0 and held >= batch.reserve_bytes then return STORE_FULL end
  state[MESSAGES], state[BYTES], state[STREAMS] = messages + count, state[BYTES] + size, state[STREAMS] + new_streams
  queue.bytes, queue.added = key_size, key_count
end

-- Writes the accepted messages, and returns how many subscribers were notified.
local function store(batch, state, accepted, bytes)
  local last, position = math.max(tonumber(state[LAST_POSITION]), now - 1), nil
  local updates, members, notification = {}, {}, { state[LAST_POSITION] }
  for i, message in ipairs(accepted) do
    position = digits(last + i)
    local in_account, in_key = index_members(message.dedup_id, position)
    call('XADD', message.queue.stream, position, 'm', message.body)
    push(updates, message.entry_field, make_entry(position, #message.body, suffix_of(message.id)))
    push(members, '0', in_account)
    push(members, '0', in_key)
    push(notification, position, message.id)
    push(notification, message.body)
  end
  for key, queue in pairs(batch.queues) do
    if queue.added > 0 then push(updates, KEY_BYTES .. key, queue.bytes) end
  end
  call('ZADD', index, unpack(members))
  call('HSET', account, MESSAGES, state[MESSAGES], BYTES, state[BYTES], STREAMS, state[STREAMS], LAST_POSITION, position,
    unpack(updates))
  -- Small messages travel in the notification, after the position that came before them, which saves the session a read.
  return call('SPUBLISH', account, bytes <= MAX_COPY_BYTES and table.concat(notification, '\0') or '')
end

-- A call's arguments are the bytes from which the account takes no more, or 0 for no such bound, and then its requests.
return each_account(FIRST_CALL, function(first, last)
  local batch = { reserve_bytes = tonumber(ARGV[first]), messages = {}, queues = {}, is_accepted = {} }
  local requests = read_requests(batch, first + 1, last)
  local state = read_state(batch)
  local bytes_before = state[BYTES]
  find_in_window(batch.messages, state[HAS_FORMAT_1_WINDOW], now)

  local accepted, outcomes, has_duplicate = {}, {}, false
  for _, request in ipairs(requests) do
    local before, size = #accepted, 0
    for _, message in ipairs(request) do
      if state[MESSAGES] and is_duplicate(batch, message) then has_duplicate = true
      else
        batch.is_accepted[message.dedup_id], size = true, size + #message.body
        push(accepted, message)
      end
    end
    local refusal = admit(batch, state, request, #accepted - before, size)
    push(outcomes, refusal or #accepted - before, size)
    while refusal and #accepted > before do batch.is_accepted[table.remove(accepted).dedup_id] = nil end
  end

  if #accepted == 0 then
    -- The first copy may not have reached a replica yet, and WAIT only waits on a connection that wrote.
    if has_duplicate then call('HSET', account, LAST_POSITION, state[LAST_POSITION]) end
    return { 0, 0, unpack(outcomes) }
  end
  local subscribers = store(batch, state, accepted, state[BYTES] - bytes_before)
  if wake_up_timing ~= '' then push(outcomes, schedule_for_messages(wake_up_timing, to_ms(now))) end
  return { subscribers, state[MESSAGES], unpack(outcomes) }
end)
