package call

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"toolgate/internal/refusal"

	"github.com/google/uuid"
)

// ID names a call. IDs sort by the time they were made.
type ID string

// NewID returns a fresh ID.
func NewID() ID { return ID(uuid.Must(uuid.NewV7()).String()) }

const maxSagaID = 255

// CheckSagaID refuses an id that could not stand in a URL, a header and a page.
func CheckSagaID(id string) error {
	printable := utf8.ValidString(id) && !strings.ContainsFunc(id, func(r rune) bool { return !unicode.IsPrint(r) })
	if !printable || len(id) > maxSagaID || strings.Trim(id, ".") == "" || strings.TrimSpace(id) != id {
		return refusal.New(refusal.InvalidRequest, "A saga id is 1 to %d bytes of printable text, such as order-123.", maxSagaID)
	}
	return nil
}
