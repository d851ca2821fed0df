-- What an account takes in Redis, included by every script that needs to know. Such a script includes quota.lua first,
-- and declares the account's duplicate window and replay window among its keys.
-- About what each of these takes beside its own text: an account, a message, a key, and an entry of a sorted set.
local ACCOUNT_BYTES, MESSAGE_BYTES, HELD_KEY_BYTES, WINDOW_ENTRY_BYTES = 1000, 400, 300, 160
local GENERATION_BYTES, DIGEST_BYTES = 200, 15 -- Of the duplicate window.
local PUSH_TOKEN_BYTES = 800 -- With its wake-up, and the larger encoding that it forces on the account's hash.

-- Adds the fields that the functions below need to a list of fields to read.
local function with_usage(fields)
  for _, field in ipairs({ MESSAGES, BYTES, STREAMS, LISTED_KEYS, TEXT_BYTES, PUSH_TOKEN }) do push(fields, field) end
  return fields
end

local function generation_bytes(generation)
  local count = call('HGET', account .. generation, WINDOW_COUNT)
  return count and GENERATION_BYTES + count * DIGEST_BYTES or 0
end

-- The bytes that senders have caused, and those that the account's owner has. Both are 0 if it is not enrolled.
local function usage_by_payer(state)
  if not state[MESSAGES] then return 0, 0 end
  local messages = state[BYTES] + state[STREAMS] * STREAM_BYTES + state[MESSAGES] * MESSAGE_BYTES
  local keys = (state[TEXT_BYTES] or 0) + state[LISTED_KEYS] * HELD_KEY_BYTES
  local token = state[PUSH_TOKEN]
  local own = ACCOUNT_BYTES + call('HSTRLEN', account, LONG_FORM) + (token and #token + PUSH_TOKEN_BYTES or 0)
  local window = generation_bytes(CURRENT_WINDOW) + generation_bytes(PREVIOUS_WINDOW)
  return messages + window + call('ZCARD', account .. FORMAT_1_WINDOW) * WINDOW_ENTRY_BYTES,
    own + keys + call('ZCARD', account .. ':requests') * WINDOW_ENTRY_BYTES
end

local function usage(state)
  local by_senders, by_owner = usage_by_payer(state)
  return by_senders + by_owner
end
