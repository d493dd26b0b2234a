package redis

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/redis/go-redis/v9"

	"toolgate/internal/store"
	"toolgate/internal/store/internal/group"
)

// invocation holds the script's KEYS and ARGV. Each argument takes time on Redis's one thread, so
// only what the script passes on to a command is an argument of its own, and a key is sent once.
type invocation struct {
	keys, args []any
	// indexes has each index's position in KEYS, and records each record's among the batch's. Both count from 1.
	indexes map[store.Index]int
	records map[store.Key]int
}

func (k keys) invoke(seen head, batch []*group.Commit) *invocation {
	in := &invocation{
		keys: []any{k.meta, k.records, k.log, k.ids, k.olderIDs},
		args: append(make([]any, 0, 5+12*len(batch)), format, seen.size, seen.change, k.channel),
	}
	if len(batch) > 0 {
		in.encodeBatch(k, batch)
	}
	return in
}

// command runs the script: EVAL with its source, or EVALSHA with its hash.
func (in *invocation) command(ctx context.Context, verb string, body any) *redis.Cmd {
	return redis.NewCmd(ctx, slices.Concat([]any{verb, body, len(in.keys)}, in.keys, in.args)...)
}

// encodeBatch appends, in this order:
//
//   - one argument with the numbers of records expected, of all records, and of changes
//   - the records' keys, with the expected ones first
//   - the changes' IDs
//   - the changes
func (in *invocation) encodeBatch(k keys, batch []*group.Commit) {
	in.indexes, in.records = map[store.Index]int{}, make(map[store.Key]int, 3*len(batch))
	countsAt := len(in.args)
	in.args = append(in.args, nil)
	for _, c := range batch {
		for _, e := range c.Expect {
			in.addRecord(e.Key)
		}
	}
	expected := len(in.records)
	for _, c := range batch {
		for _, put := range c.Puts {
			in.addRecord(put.Key)
		}
		for _, key := range c.Deletes {
			in.addRecord(key)
		}
	}
	in.args[countsAt] = appendNumbers(nil, expected, len(in.records), len(batch))
	for _, c := range batch {
		in.args = append(in.args, appendVersion(nil, c.ID))
	}
	for _, c := range batch {
		in.encodeChange(k, c.Change)
	}
}

func (in *invocation) addRecord(key store.Key) {
	if in.records[key] == 0 {
		in.records[key] = len(in.records) + 1
		in.args = append(in.args, string(key))
	}
}

// encodeChange appends a change's description, and then its values, members and log entries.
// The description has the length of each list, TrimLog, whether the change needs room, the positions
// of the records and indexes that it names, with the versions that it expects, and its topics.
func (in *invocation) encodeChange(k keys, c *store.Change) {
	descriptionAt := len(in.args)
	in.args = append(in.args, nil)
	d := appendNumbers(make([]byte, 0, 160), len(c.Expect), len(c.Puts), len(c.Deletes), len(c.Add), len(c.Remove), len(c.Log))
	d = append(binary.BigEndian.AppendUint64(d, uint64(max(c.TrimLog, 0))), needsRoom(c))
	for _, e := range c.Expect {
		d = appendVersion(appendNumbers(d, in.records[e.Key]), e.Version)
	}
	for _, put := range c.Puts {
		d = appendNumbers(d, in.records[put.Key])
		in.args = append(in.args, append(appendVersion(make([]byte, 0, versionBytes+len(put.Value)), c.ID), put.Value...))
	}
	for _, key := range c.Deletes {
		d = appendNumbers(d, in.records[key])
	}
	for _, m := range slices.Concat(c.Add, c.Remove) {
		if in.indexes[m.Index] == 0 {
			in.keys = append(in.keys, k.index(m.Index))
			in.indexes[m.Index] = len(in.keys)
		}
		d = appendNumbers(d, in.indexes[m.Index])
		in.args = append(in.args, m.Value)
	}
	for _, entry := range c.Log {
		in.args = append(in.args, entry)
	}
	in.args[descriptionAt] = appendTopics(d, c.Wake)
}

// needsRoom is 1 for a change that a full Redis must refuse, and otherwise 0.
func needsRoom(c *store.Change) byte {
	adds := len(c.Puts)+len(c.Add)+len(c.Log) > 0
	frees := len(c.Deletes)+len(c.Remove) > 0 || c.TrimLog > 0
	if c.UseReserve || frees && !adds {
		return 0
	}
	return 1
}

func appendNumbers(b []byte, numbers ...int) []byte {
	for _, n := range numbers {
		b = binary.BigEndian.AppendUint32(b, uint32(n))
	}
	return b
}

// appendVersion writes bytes that the script never reads as a number, since Lua would round it.
func appendVersion(b []byte, v store.Version) []byte {
	return binary.BigEndian.AppendUint64(b, uint64(v))
}

// appendTopics writes each topic after its length. The script publishes a batch's topics as one message.
func appendTopics(b []byte, topics []store.Topic) []byte {
	for _, topic := range topics {
		b = append(binary.AppendUvarint(b, uint64(len(topic))), topic...)
	}
	return b
}

// decodeTopics stops at anything that appendTopics did not write, since any client of Redis can publish.
func decodeTopics(message string) (topics []store.Topic) {
	for rest := []byte(message); ; {
		size, n := binary.Uvarint(rest)
		if n <= 0 || size > uint64(len(rest)-n) {
			return topics
		}
		end := n + int(size)
		topics, rest = append(topics, store.Topic(rest[n:end])), rest[end:]
	}
}
