-- Applies a batch of changes, each whole or not at all. Redis does not roll a
-- script back, so all that can fail is checked before any data is written.
-- With no changes, it only checks the log and reports its head.
--
-- KEYS: meta, records, log, ids, older ids, then the indexes that are changed.
-- ARGV: format, the size and last change of the log as the caller has seen it,
--       the channel for topics, then the batch as encodeBatch writes it.
-- Reply: status, the log's size and last change, and one letter per change.
local ARGV, read = ARGV, struct.unpack -- Locals are much faster to reach.
local meta, records, log, ids, olderIDs = unpack(KEYS, 1, 5)
local format, seenSize, seenID, channel = unpack(ARGV, 1, 4)
local firstIndex = 6

-- Format 1 has the same keys. The first change raises it, since a gateway that
-- knows only that format would misread newer records.
local olderFormat = '1'

-- IDs age in two generations, by commits rather than by expiry, so that those
-- from just before an outage are still known when it ends.
local generationSeconds = 75

-- Calls a command on a list, or a part of one, that may be longer than Lua's stack allows.
local function spread(command, key, list, first, last)
  first, last = first or 1, last or #list
  local replies = {}
  for from = first, last, 2000 do
    local reply = redis.call(command, key, unpack(list, from, math.min(from + 1999, last)))
    if from == first then
      replies = reply
    elseif type(reply) == 'table' then
      for i = 1, #reply do replies[from - first + i] = reply[i] end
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

-- The nth record's key is ARGV[keysAt + n], and the nth change's ID is ARGV[idsAt + n].
local expectedCount, keyCount, changeCount = read('>I4I4I4', ARGV[5])
local keysAt = 5
local idsAt = keysAt + keyCount

local absent = string.rep('\0', 8)
local versions = spread('HMGET', records, ARGV, keysAt + 1, keysAt + expectedCount)
for n = 1, expectedCount do versions[n] = versions[n] and string.sub(versions[n], 1, 8) or absent end
local inIDs = spread('SMISMEMBER', ids, ARGV, idsAt + 1, idsAt + changeCount)
local inOlderIDs = spread('SMISMEMBER', olderIDs, ARGV, idsAt + 1, idsAt + changeCount)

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
-- A full Redis takes a deletion, and after it every write. So the loop below decides what gets in.
if full then redis.call('HDEL', meta, 'no such field') end

-- Later changes in the batch see, and overwrite, what earlier ones did.
local results, applied, keptIDs, topics = {}, {}, {}, {}
local values, members = {}, {}
for k = firstIndex, #KEYS do members[k] = {} end

-- Takes the nth change, whose description is ARGV[at]. Returns its result, and where the next one starts.
local function take(n, at)
  local id, description = ARGV[idsAt + n], ARGV[at]
  local expects, puts, deletes, adds, removes, entries, trim, needsRoom, pos = read('>I4I4I4I4I4I4I8B', description)
  local following = at + 1 + puts + adds + removes + entries
  if applied[id] or inIDs[n] == 1 or inOlderIDs[n] == 1 then return 'r', following end
  local record, version, index
  for _ = 1, expects do
    record, version, pos = read('>I4c8', description, pos)
    if versions[record] ~= version then return 'c', following end
  end
  if full and needsRoom == 1 then return 'f', following end

  applied[id] = true
  for _ = 1, puts do
    at, record, pos = at + 1, read('>I4', description, pos)
    versions[record], values[record] = id, ARGV[at]
  end
  for _ = 1, deletes do
    record, pos = read('>I4', description, pos)
    versions[record], values[record] = absent, false
  end
  for i = 1, adds + removes do
    at, index, pos = at + 1, read('>I4', description, pos)
    members[index][ARGV[at]] = i <= adds
  end
  for i = 1, entries do
    size, lastID = math.max(size, trim) + 1, id
    redis.call('XADD', log, string.format('%d-0', size), 'c', id, 'e', ARGV[at + i])
  end
  if trim > 0 then redis.call('XTRIM', log, 'MINID', string.format('%d-0', math.min(trim + 1, size))) end
  topics[#topics + 1] = string.sub(description, pos)
  return 'a', following
end

local at = idsAt + changeCount + 1
for n = 1, changeCount do
  results[n], at = take(n, at)
  -- Writing a repeated ID anew keeps it for as long as its sender keeps asking.
  if results[n] == 'a' or results[n] == 'r' then keptIDs[#keptIDs + 1] = ARGV[idsAt + n] end
end

if next(applied) and storedFormat ~= format then redis.call('HSET', meta, 'format', format) end

local set, unset = {}, {}
for n, value in pairs(values) do
  local key = ARGV[keysAt + n]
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
spread('SADD', ids, keptIDs)

local message = table.concat(topics)
if message ~= '' then redis.pcall('PUBLISH', channel, message) end
return reply('ok', table.concat(results))
