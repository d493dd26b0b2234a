package call

import (
	"encoding/binary"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"toolgate/internal/refusal"

	"github.com/google/uuid"
)

// ID names a call. IDs sort by the time they were made.
type ID string

// NewID returns a fresh ID, which starts with the time.
func NewID() ID {
	id, now := uuid.Must(uuid.NewV7()), time.Now()
	// The library never lets its time go back. But once a clock that ran ahead has
	// been put right, such IDs would keep retention from reaching their calls.
	if time.Unix(id.Time().UnixTime()).Sub(now) > time.Second {
		copy(id[:6], binary.BigEndian.AppendUint64(nil, uint64(now.UnixMilli()))[2:])
	}
	return ID(id.String())
}

// IDsFrom sorts after the IDs that were made before a time, and before all others.
func IDsFrom(at time.Time) ID {
	ms := max(at.UnixMilli(), 0)
	return ID(fmt.Sprintf("%08x-%04x", ms>>16, ms&0xffff))
}

// Time is the time, to the millisecond, with which an ID starts. It is zero for text that is no ID.
func (id ID) Time() time.Time {
	parsed, err := uuid.Parse(string(id))
	if err != nil {
		return time.Time{}
	}
	return time.UnixMilli(int64(binary.BigEndian.Uint64(parsed[:8]) >> 16))
}

const maxSagaID = 255

// CheckSagaID refuses an id that could not stand in a URL, a header and a page.
func CheckSagaID(id string) error {
	printable := utf8.ValidString(id) && !strings.ContainsFunc(id, func(r rune) bool { return !unicode.IsPrint(r) })
	if !printable || len(id) > maxSagaID || strings.Trim(id, ".") == "" || strings.TrimSpace(id) != id {
		return refusal.New(refusal.InvalidRequest, "A saga id is 1 to %d bytes of printable text, such as order-123.", maxSagaID)
	}
	return nil
}
