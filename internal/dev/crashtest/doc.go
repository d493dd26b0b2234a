// Package crashtest kills and freezes real gateway processes, and their Redis, under
// load. It also fails Redis over, fills the store and reloads configs, while
// reviewers pause agents, rewind their calls, give and revoke grants, and make counter-offers.
// What the upstream recorded is the judge of whether the promises held.
//
// It holds only tests. A longer run takes flags:
//
//	go test ./internal/dev/crashtest -run 'TestCrashes/sqlite' -v -timeout 1h -kills 1000 -calls 100000
package crashtest
