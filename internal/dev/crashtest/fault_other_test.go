//go:build !linux

package crashtest

// The system faults are those that need Linux's signals and limits.
func (r *run) gatewaySystemFaults() []fault { return nil }

func (r *run) serverSystemFaults(func() frozenServer) []fault { return nil }

func (r *run) sqliteSystemFaults() []fault { return nil }
