package redis

import (
	_ "embed"
	"errors"
	"fmt"
	"strconv"

	"github.com/redis/go-redis/v9"

	"toolgate/internal/store"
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
