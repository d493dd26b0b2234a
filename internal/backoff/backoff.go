// Package backoff works out how long to pause before trying something again.
package backoff

import "time"

// Doubling returns first, doubled once for each earlier try, and at most limit.
func Doubling(first time.Duration, earlier int, limit time.Duration) time.Duration {
	for ; earlier > 0 && first < limit; earlier-- {
		first *= 2
	}
	return min(first, limit)
}
