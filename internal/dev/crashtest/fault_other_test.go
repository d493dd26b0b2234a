//go:build !linux

package crashtest

func (r *run) systemFaults() []fault { return nil }
