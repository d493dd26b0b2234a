//go:build !linux

package disk

import "os"

func allocate(file *os.File, _, n int64) error { return writeZeros(file, n) }
