package backoff

import (
	"net/http"
	"strconv"
	"time"
)

// RetryAfter is how long an answer asks its client to wait, in seconds or until a
// date. It is 0 if the answer does not say.
func RetryAfter(header http.Header, now time.Time) time.Duration {
	value := header.Get("Retry-After")
	if date, err := http.ParseTime(value); err == nil {
		return max(date.Sub(now), 0)
	}
	seconds, _ := strconv.ParseUint(value, 10, 32) // 0 if it is no number, the most if it is too large
	return time.Duration(seconds) * time.Second
}
