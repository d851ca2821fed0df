-- When an account's phone is to be woken, included after layout.lua and index.lua by every script that needs to know.
-- That follows from the queue and from what was pushed before, so an acknowledgement has nothing to cancel.
-- All times here are in milliseconds.
--
-- PUSH_TOKEN is { service, token, platform, registeredAt, share }. WAKE_UP has these members, each of them optional:
--   due_at      When the account is next to be looked at. The index of wake-ups must not have a later time.
--   pushed_at   When the last push was sent, and how many `reminders` have been sent since the last new message.
--   held_until  No push is sent before this, because one is under way, which `is_reminder` or not, or because the
--               last has failed or was deferred. `failures` counts those in a row.
--   ticket      The id under which the provider reports on an earlier push, with `ticket_at` and `receipt_at`: when
--               that push was sent, and when to ask.
-- `timing` is the WakeUpTiming of wake-ups.ts.
local function to_ms(microseconds) return math.ceil(microseconds / 1000) end

-- Returns the token and the wake-up, or nothing if the account is not to be woken.
local function read_wake_up()
  local state = read_fields({ MESSAGES, BLOCKED, PUSH_TOKEN, WAKE_UP })
  if not state[PUSH_TOKEN] or not state[MESSAGES] or state[BLOCKED] then return end
  return cjson.decode(state[PUSH_TOKEN]), cjson.decode(state[WAKE_UP] or '{}')
end

local function write_wake_up(wake_up) call('HSET', account, WAKE_UP, cjson.encode(wake_up)) end

local function is_live() return call('PUBSUB', 'SHARDNUMSUB', account)[2] > 0 end

-- When the first message that still waits was stored, of those that were stored after this time.
local function first_stored_after(time)
  local low, high = '[' .. WHOLE_ACCOUNT .. digits(time * 1000 + 1), '(' .. WHOLE_ACCOUNT .. AFTER_DIGITS
  local member = call('ZRANGEBYLEX', index, low, high, 'LIMIT', '0', '1')[1]
  return member and to_ms((read_member(WHOLE_ACCOUNT, member)))
end

-- Returns when the next push is due, if one is, and whether it is a reminder.
local function push_due_at(device, wake_up, timing)
  local stored_at = first_stored_after(0)
  if not stored_at then return nil end
  local pushed_at, held_until, gap = wake_up.pushed_at or 0, wake_up.held_until or 0, timing.ackMs
  local acknowledged_at = math.floor((call('HGET', account, ACKNOWLEDGED_AT) or 0) / 1000)
  if stored_at <= pushed_at then
    -- A message that the last push announced still waits. While the phone is silent, that push covers its whole burst.
    stored_at = first_stored_after(pushed_at + (acknowledged_at < pushed_at and timing.ackMs or 0))
    gap = timing.intervalMs
  end
  if not stored_at then
    local delay = timing.reminderMs[(wake_up.reminders or 0) + 1]
    return delay and math.max(pushed_at + delay, held_until), true
  end
  -- A phone that is live, or has been heard from since the message came, has some time to acknowledge it.
  local heard_at = math.max(acknowledged_at, device.registeredAt)
  local due_at = (heard_at > stored_at or is_live()) and math.max(heard_at, stored_at) + timing.ackMs or stored_at
  return math.max(due_at, pushed_at + gap, held_until), false
end

-- When there is next something to do, if ever.
local function next_due_at(device, wake_up, timing)
  local push_at, receipt_at = push_due_at(device, wake_up, timing), wake_up.receipt_at
  return push_at and receipt_at and math.min(push_at, receipt_at) or push_at or receipt_at
end

-- Stores the wake-up, and returns the time for the index, or 0 if nothing is to be done.
local function reschedule(device, wake_up, timing)
  wake_up.due_at = next_due_at(device, wake_up, timing)
  write_wake_up(wake_up)
  return wake_up.due_at or 0
end

-- Called once new messages are stored. Returns { service, time } if the index needs an earlier time than it has.
local function schedule_for_messages(timing_json, now)
  local OVERDUE = 1000 -- A wake-up that is this late may never have reached the index.
  local device, wake_up = read_wake_up()
  local due_at = device and next_due_at(device, wake_up, cjson.decode(timing_json))
  if not due_at then return nil end
  due_at = math.max(due_at, now)
  if wake_up.due_at and wake_up.due_at <= due_at and wake_up.due_at > now - OVERDUE then return nil end
  wake_up.due_at = due_at
  write_wake_up(wake_up)
  return { device.service, due_at }
end
