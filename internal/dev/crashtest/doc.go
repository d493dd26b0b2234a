// Package crashtest kills real gateway processes, and their Redis, under load.
// What the upstream recorded is the judge of whether the promises held.
//
// It holds only tests. A longer run takes flags:
//
//	go test ./internal/dev/crashtest -run 'TestCrashes/sqlite' -v -timeout 1h -kills 1000 -calls 100000
package crashtest
