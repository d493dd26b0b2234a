//go:build unix

package share

import (
	"math"
	"sync"
	"syscall"
)

// maxConnections is how many connections of one kind, busy or idle, the process has
// file descriptors for. A busy one needs a second, to its upstream.
var maxConnections = sync.OnceValue(func() int64 {
	var files syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) != nil {
		return math.MaxInt32
	}
	return max(int64(min(files.Cur, math.MaxInt32))/4, 1)
})
