-- The layout of one account, included by every script that touches it. The account's hash is always the first key.
-- The bodies of one recipient key's messages are in a stream, under the entry id <position>-0.
local account = KEYS[1]
local call, sub = redis.call, string.sub

-- These are the fields of the hash.
local MESSAGES = 'n' -- How many messages wait. The field exists exactly while the account is enrolled.
local BYTES = 'b' -- The size of their bodies.
local STREAMS = 's' -- How many recipient keys have messages waiting.
local LAST_POSITION = 'p' -- The last position that was given out.
local BLOCKED = 'x' -- Present while the operator blocks the account.
local GRANTED_KEY = 'g' -- The key of the account's own DID, once the replicas have confirmed the grant.
local LONG_FORM = 'd' -- The long form of the account's DID, if that is a did:peer:4.
local LISTED_KEYS, LAST_ORDER = 'c', 'o' -- How many recipient keys a query lists, and the last order number given.
local ACKNOWLEDGED_AT = 'q' -- When an acknowledgement last deleted a message.
local HAS_FORMAT_1_WINDOW = 't' -- Present if release 0.1.0 has written a duplicate window.
local LATE_PUSH = 'l' -- When a session last pushed messages long after they were stored (see pushed.lua).
local DELETING = 'z' -- Present while the account is being deleted: the messages and bytes that it held.
local PUSH_TOKEN, WAKE_UP = 'f', 'h' -- Present if a phone is to be woken, and as JSON (see wake-up.lua).
-- An account of format 1 lacks these four until upgrade.lua has run on it.
local ENROLMENT = 'e' -- The time of enrolment, which tells this enrolment from any other of the same DID.
local LAST_REQUEST = 'a' -- When the account was last in use.
local TEXT_BYTES, COUNTED_ORDER = 'r', 'u' -- The size of its long form and listed keys (see count-keys.lua).
-- These start a field's name.
local HELD = 'k' -- With a key: present while the account holds it. Its order number, or UNLISTED.
local KEY_BYTES = 'b' -- With a key: the bytes that wait for it. Present exactly while its stream exists.
local POLL_MARKS = 'w' -- Alone or with a key: what polls have returned (see poll.lua).
local ENTRY = 'm' -- With a dedup id: a waiting message, as make_entry writes it.

-- These end the names of the duplicate window's keys (see window.lua). Format 1 has a sorted set of dedup ids by time.
local CURRENT_WINDOW, PREVIOUS_WINDOW, FORMAT_1_WINDOW = ':seen:0', ':seen:1', ':seen'
local WINDOW_COUNT, WINDOW_START = 'n', 's' -- A generation's fields: how many digests it has, and when the first came.

local UNLISTED = '0'
local DAY = 86400000000 -- Times are in microseconds.

-- A position is the time of storing, raised where needed so that it only grows.
-- A delivery id is a key, a digest and sometimes a suffix. The key and digest are the dedup id.
local POSITION_LENGTH, KEY_LENGTH, DIGEST_LENGTH = 16, 16, 27
local function key_of(id) return sub(id, 1, KEY_LENGTH) end
local function dedup_id_of(id) return sub(id, 1, KEY_LENGTH + DIGEST_LENGTH) end
local function suffix_of(id) return sub(id, KEY_LENGTH + DIGEST_LENGTH + 1) end
local function stream_of(key) return account .. ':q:' .. key end
local function digits(number) return string.format('%016d', number) end

local function make_entry(position, size, suffix) return string.format('%s%d %s', position, size, suffix) end
local function read_entry(entry)
  local space = string.find(entry, ' ', POSITION_LENGTH, true)
  return sub(entry, 1, POSITION_LENGTH), tonumber(sub(entry, POSITION_LENGTH + 1, space - 1)), sub(entry, space + 1)
end

local function clock()
  local seconds, microseconds = unpack(call('TIME'))
  return seconds * 1000000 + microseconds
end

local function push(list, first, second)
  local length = #list
  list[length + 1] = first
  if second then list[length + 2] = second end
end

-- Returns the values of these fields by name. A missing one is false.
local function read_fields(fields)
  local values, by_name = call('HMGET', account, unpack(fields)), {}
  for i = 1, #fields do by_name[fields[i]] = values[i] end
  return by_name
end

-- Ends the script with a refusal if the account is blocked or not enrolled.
local function require_account(state, even_if_blocked)
  if state[BLOCKED] and not even_if_blocked then error(redis.error_reply('REFUSED blocked')) end
  if state[MESSAGES] then return end
  error(redis.error_reply(call('HEXISTS', account, DELETING) == 1 and 'REFUSED account-deleted' or 'REFUSED not-enrolled'))
end

local function read_account(fields, even_if_blocked)
  push(fields, MESSAGES, BLOCKED)
  local state = read_fields(fields)
  require_account(state, even_if_blocked)
  return state
end
