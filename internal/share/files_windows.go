package share

import "math"

func maxConnections() int64 { return math.MaxInt32 }
