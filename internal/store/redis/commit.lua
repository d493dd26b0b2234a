-- Applies a batch of changes, each whole or not at all. Redis does not roll a
-- script back, so all that can fail is checked before any data is written.
-- With no changes, it only checks the log and reports its head.
--
-- KEYS: meta, records, log, ids, older ids, then the indexes that are changed.
-- ARGV: format, the size and last change of the log as the caller has seen it,
--       the channel for topics, then the changes as encodeChange writes them.
-- Reply: status, the log's size and last change, and one letter per change.
local meta, records, log, ids, olderIDs = unpack(KEYS, 1, 5)
local format, seenSize, seenID, channel = unpack(ARGV, 1, 4)
local firstIndex = 6

-- Format 1 has the same keys. The first change raises it, since a gateway that
-- knows only that format would misread newer records.
local olderFormat = '1'

-- IDs age in two generations, by commits rather than by expiry, so that those
-- from just before an outage are still known when it ends.
local generationSeconds = 75

-- Calls a command on a list that may be longer than Lua's stack allows.
local function spread(command, key, list)
  local replies = {}
  for from = 1, #list, 2000 do
    local reply = redis.call(command, key, unpack(list, from, math.min(from + 1999, #list)))
    if type(reply) == 'table' then
      for i = 1, #reply do replies[from + i - 1] = reply[i] end
    end
  end
  return replies
end

local size, lastID = 0, ''
local last = redis.call('XREVRANGE', log, '+', '-', 'COUNT', 1)[1]
if last then size, lastID = tonumber(string.sub(last[1], 1, -3)), last[2][2] end

local function reply(status, results)
  return {status, string.format('%d', size), lastID, results or ''}
end

-- Answers without a change, unless this is a replica, such as a primary that has
-- been demoted. A replica may lag, so what it lacks has not been lost.
local function finding(status)
  local probe = redis.pcall('HDEL', meta, 'no such field')
  if type(probe) == 'table' and string.find(probe.err, 'READONLY', 1, true) then return probe end
  return reply(status)
end

local storedFormat, rotatedAt = unpack(redis.call('HMGET', meta, 'format', 'rotated'))
if not storedFormat then return finding('behind') end
if storedFormat ~= format and storedFormat ~= olderFormat then return reply('format') end
if seenSize ~= '0' then
  -- The size alone would miss a loss that others have since written over.
  -- If that entry and all before it have been trimmed, there is only the size to go by.
  local seen = redis.call('XREVRANGE', log, seenSize, '-', 'COUNT', 1)[1]
  if size < tonumber(seenSize) or seen and (seen[1] ~= seenSize .. '-0' or seen[2][2] ~= seenID) then return finding('behind') end
end
if #ARGV == 4 then return finding('ok') end

-- Each section of a change is known by the position where it starts.
local changes, changeIDs, expected = {}, {}, {}
local at = 5
while at <= #ARGV do
  local id, expects, puts, deletes, adds, removes, entries, topics, trim, useReserve = struct.unpack('>c8I4I4I4I4I4I4I4I8B', ARGV[at])
  local onlyFrees = puts + adds + entries == 0 and deletes + removes + trim > 0
  local c = {id = id, expects = at + 1, trim = trim, needsRoom = useReserve == 0 and not onlyFrees}
  c.puts = c.expects + 2 * expects
  c.deletes = c.puts + 2 * puts
  c.adds = c.deletes + deletes
  c.removes = c.adds + 2 * adds
  c.entries = c.removes + 2 * removes
  c.topics = c.entries + entries
  at = c.topics + topics
  c.stop = at
  changes[#changes + 1], changeIDs[#changes + 1] = c, id
  for i = c.expects, c.puts - 1, 2 do expected[#expected + 1] = ARGV[i] end
end

local absent = string.rep('\0', 8)
local versions = {}
for i, record in ipairs(spread('HMGET', records, expected)) do
  versions[expected[i]] = record and string.sub(record, 1, 8) or absent
end
local inIDs, inOlderIDs = spread('SMISMEMBER', ids, changeIDs), spread('SMISMEMBER', olderIDs, changeIDs)

-- Every key has now been read, except these: one of the wrong type fails here.
for k = firstIndex, #KEYS do redis.call('ZCARD', KEYS[k]) end
-- So does a user who may not run every command below. The numbers are arities.
for command, arity in pairs({EXISTS = 1, UNLINK = 1, RENAME = 2, HDEL = 2, SADD = 2, SREM = 2, ZREM = 2, ZADD = 3, XADD = 4, XTRIM = 3}) do
  if not redis.acl_check_cmd(command, unpack(KEYS, 1, arity)) then
    return redis.error_reply('NOPERM this user may not run ' .. command)
  end
end

-- Redis refuses only a script's first write, when it is full, a replica or
-- short of replicas. This one goes first because it changes no data.
local now = redis.call('TIME')[1]
local probe = redis.pcall('HSET', meta, 'written', now)
local full = type(probe) == 'table'
if full and not string.find(probe.err, 'OOM', 1, true) then return probe end
-- A full Redis takes a deletion, and after it every write. So judge decides what gets in.
if full then redis.call('HDEL', meta, 'no such field') end

-- Later changes in the batch see, and overwrite, what earlier ones did.
local results, applied, repeated, known = {}, {}, {}, {}
local values, members = {}, {}
for k = firstIndex, #KEYS do members[k] = {} end

local function judge(c, n)
  if known[c.id] or inIDs[n] == 1 or inOlderIDs[n] == 1 then return 'r' end
  for i = c.expects, c.puts - 1, 2 do
    if versions[ARGV[i]] ~= ARGV[i + 1] then return 'c' end
  end
  return full and c.needsRoom and 'f' or 'a'
end

for n, c in ipairs(changes) do
  results[n] = judge(c, n)
  if results[n] == 'r' then
    repeated[#repeated + 1] = c.id
  elseif results[n] == 'a' then
    applied[#applied + 1], known[c.id] = c, true
    for i = c.puts, c.deletes - 1, 2 do versions[ARGV[i]], values[ARGV[i]] = c.id, ARGV[i + 1] end
    for i = c.deletes, c.adds - 1 do versions[ARGV[i]], values[ARGV[i]] = absent, false end
    for i = c.adds, c.entries - 1, 2 do members[tonumber(ARGV[i])][ARGV[i + 1]] = i < c.removes end
  end
end

if #applied > 0 and storedFormat ~= format then redis.call('HSET', meta, 'format', format) end

local appliedIDs = {}
for n, c in ipairs(applied) do
  appliedIDs[n] = c.id
  for i = c.entries, c.topics - 1 do
    size, lastID = math.max(size, c.trim) + 1, c.id
    redis.call('XADD', log, string.format('%d-0', size), 'c', c.id, 'e', ARGV[i])
  end
  if c.trim > 0 then redis.call('XTRIM', log, 'MINID', string.format('%d-0', math.min(c.trim + 1, size))) end
end

local set, unset = {}, {}
for key, value in pairs(values) do
  if value then set[#set + 1], set[#set + 2] = key, value else unset[#unset + 1] = key end
end
spread('HDEL', records, unset)
spread('HSET', records, set)

for k = firstIndex, #KEYS do
  set, unset = {}, {}
  for member, present in pairs(members[k]) do
    if present then set[#set + 1], set[#set + 2] = '0', member else unset[#unset + 1] = member end
  end
  spread('ZREM', KEYS[k], unset)
  spread('ZADD', KEYS[k], set)
end

-- This goes on while Redis is full, since it may be IDs that fill it.
if now - (rotatedAt or 0) > generationSeconds then
  redis.call('UNLINK', olderIDs)
  if redis.call('EXISTS', ids) == 1 then redis.call('RENAME', ids, olderIDs) end
  redis.call('HSET', meta, 'rotated', now)
end
spread('SADD', ids, appliedIDs)
-- Writing a repeated ID anew keeps it for as long as its sender keeps asking.
spread('SADD', ids, repeated)

for _, c in ipairs(applied) do
  for i = c.topics, c.stop - 1 do redis.pcall('PUBLISH', channel, ARGV[i]) end
end
return reply('ok', table.concat(results))
