package redis

import (
	"context"
	_ "embed"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/redis/go-redis/v9"

	"toolgate/internal/store"
	"toolgate/internal/store/internal/group"
)

//go:embed commit.lua
var scriptSource string

var script = redis.NewScript(scriptSource)

// format is the version of the layout of keys. The script checks it on every
// commit, so an older gateway stops writing once a newer one has migrated.
const format = "2"

// olderFormat is read as it is, and raised by the script at the first change.
const olderFormat = "1"

// versionBytes is the size of the version that starts each stored record.
const versionBytes = 8

// keys names what the store keeps in Redis. The braces are a hash tag, which
// puts all of it in one slot of a cluster, where one script can reach it.
type keys struct {
	meta, records, log, ids, olderIDs, indexPrefix, channel string
}

func newKeys(prefix string) keys {
	tag := "{" + prefix + "}:"
	return keys{
		meta: tag + "meta", records: tag + "records", log: tag + "log",
		ids: tag + "ids", olderIDs: tag + "older-ids", indexPrefix: tag + "index:", channel: tag + "wake",
	}
}

func (k keys) index(name store.Index) string { return k.indexPrefix + string(name) }

// head is the end of the log: its size, and the change that wrote its last entry.
type head struct {
	size   int64
	change string
}

// invocation holds the script's KEYS and ARGV, which commit.lua describes.
type invocation struct {
	keys []string
	args []any
	// indexes holds the position in KEYS, from 1, of each index.
	indexes map[store.Index]int
}

func (k keys) invoke(seen head, batch []*group.Commit) *invocation {
	in := &invocation{
		keys:    []string{k.meta, k.records, k.log, k.ids, k.olderIDs},
		args:    append(make([]any, 0, 4+24*len(batch)), format, seen.size, seen.change, k.channel),
		indexes: map[store.Index]int{},
	}
	for _, c := range batch {
		in.encodeChange(k, c.Change)
	}
	return in
}

// command runs the script: EVAL with its source, or EVALSHA with its hash.
func (in *invocation) command(ctx context.Context, verb string, body any) *redis.Cmd {
	args := append(make([]any, 0, 3+len(in.keys)+len(in.args)), verb, body, len(in.keys))
	for _, key := range in.keys {
		args = append(args, key)
	}
	return redis.NewCmd(ctx, append(args, in.args...)...)
}

// encodeChange appends a header, with the ID, the length of each section, TrimLog and
// UseReserve, and then the sections. Versions stay bytes:
// Lua's numbers would round them.
func (in *invocation) encodeChange(k keys, c *store.Change) {
	id := encodeVersion(c.ID)
	header := slices.Grow(slices.Clip(id), 7*4+8+1)
	for _, n := range [...]int{len(c.Expect), len(c.Puts), len(c.Deletes), len(c.Add), len(c.Remove), len(c.Log), len(c.Wake)} {
		header = binary.BigEndian.AppendUint32(header, uint32(n))
	}
	header = binary.BigEndian.AppendUint64(header, uint64(max(c.TrimLog, 0)))
	var useReserve byte
	if c.UseReserve {
		useReserve = 1
	}
	in.args = append(in.args, append(header, useReserve))
	for _, e := range c.Expect {
		in.args = append(in.args, string(e.Key), encodeVersion(e.Version))
	}
	for _, put := range c.Puts {
		in.args = append(in.args, string(put.Key), slices.Concat(id, put.Value))
	}
	for _, key := range c.Deletes {
		in.args = append(in.args, string(key))
	}
	for _, m := range slices.Concat(c.Add, c.Remove) {
		if in.indexes[m.Index] == 0 {
			in.keys = append(in.keys, k.index(m.Index))
			in.indexes[m.Index] = len(in.keys)
		}
		in.args = append(in.args, in.indexes[m.Index], m.Value)
	}
	for _, entry := range c.Log {
		in.args = append(in.args, entry)
	}
	for _, topic := range c.Wake {
		in.args = append(in.args, string(topic))
	}
}

func encodeVersion(v store.Version) []byte {
	return binary.BigEndian.AppendUint64(nil, uint64(v))
}

// status is the script's finding about the store as a whole.
type status string

const (
	statusBehind status = "behind"
	statusFormat status = "format"
)

// The script's result for one change. Any other letter means that it is applied.
const (
	resultConflict = 'c'
	resultFull     = 'f'
)

var (
	errFull   = fmt.Errorf("%w: Redis is out of memory", store.ErrFull)
	errFormat = fmt.Errorf("%w: a newer gateway has changed its format", store.ErrRefused)
)

// outcome is the script's reply.
type outcome struct {
	status  status
	head    head
	results string
}

func decodeOutcome(cmd *redis.Cmd) (outcome, error) {
	reply, err := cmd.StringSlice()
	if err != nil {
		return outcome{}, err
	}
	if len(reply) != 4 {
		return outcome{}, errors.New("the commit script's reply is malformed")
	}
	size, err := strconv.ParseInt(reply[1], 10, 64)
	return outcome{status: status(reply[0]), head: head{size, reply[2]}, results: reply[3]}, err
}

// err returns the result of the batch's nth change.
func (o outcome) err(n int) error {
	switch {
	case o.status == statusBehind:
		return store.ErrBehind
	case o.status == statusFormat:
		return errFormat
	case o.results[n] == resultConflict:
		return store.ErrConflict
	case o.results[n] == resultFull:
		return errFull
	}
	return nil
}
