package redis

import (
	"slices"
	"strings"
	"testing"

	"toolgate/internal/store"
)

func TestAMessageThatIsCutShortGivesItsWholeTopics(t *testing.T) {
	topics := []store.Topic{"a", "", "\x00\xff", store.Topic(strings.Repeat("long", 100))}
	message := string(appendTopics(nil, topics))
	if got := decodeTopics(message); !slices.Equal(got, topics) {
		t.Errorf("the whole message gave %q", got)
	}
	for _, cut := range []int{1, 400, 401} {
		if got := decodeTopics(message[:len(message)-cut]); !slices.Equal(got, topics[:3]) {
			t.Errorf("without its last %d bytes, the message gave %q", cut, got)
		}
	}
}
