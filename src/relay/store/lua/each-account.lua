-- Lets one run of a script serve several accounts, included after layout.lua and index.lua (see combined-script.ts).
-- From ARGV[first] on, each call is the account's hash, the number of its arguments, and those arguments. `run` gets
-- the offsets of the first and the last. `account` and `index` name that call's keys, in place of KEYS[1] and KEYS[2].
-- A call that fails has its error's text as its reply, because Redis's pcall turns an error into text. The others go on.
local function each_account(first, run)
  local replies, at = {}, first
  while ARGV[at] do
    local last = at + 1 + ARGV[at + 1]
    account, index = ARGV[at], ARGV[at] .. ':index'
    local _, reply = pcall(run, at + 2, last)
    push(replies, reply)
    at = last + 1
  end
  return replies
end
