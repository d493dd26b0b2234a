//go:build !linux

package disk

import "os"

func allocate(*os.File, int64, int64) bool { return false }
