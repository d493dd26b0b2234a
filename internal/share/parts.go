package share

import (
	"context"
	"net/http"
)

// MeterParts is Meter for a stream of which one part at a time is kept in memory. If partEnded
// is called after each, the stream is counted by its largest part, however long it goes on.
func MeterParts(ctx context.Context, response *http.Response, most int64) (partEnded func()) {
	Meter(ctx, response, most)
	if m, metered := response.Body.(*meter); metered {
		return func() { m.read = 0 }
	}
	return func() {}
}
