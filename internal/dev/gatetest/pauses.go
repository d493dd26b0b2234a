package gatetest

import (
	"fmt"

	"toolgate/ledger"
)

// SendsDuringPauses reads a ledger in order, and describes each write that was claimed while a pause that
// matches it was in force. It matches by the entries' own names, so that it shares nothing with the gateway's check.
func SendsDuringPauses(entries []ledger.Entry) (found []string) {
	allows := func(wanted, name string) bool { return wanted == "" || wanted == name }
	inForce := map[string]ledger.Entry{}
	for _, e := range entries {
		switch e.Event {
		case ledger.PauseStarted:
			inForce[e.Pause] = e
		case ledger.PauseLifted:
			delete(inForce, e.Pause)
		case ledger.CallSending, ledger.CallAllowed:
			for id, p := range inForce {
				if allows(p.Agent, e.Agent) && allows(p.Tenant, e.Tenant) && allows(p.Upstream, e.Upstream) && allows(p.Tool, e.Tool) {
					found = append(found, fmt.Sprintf("the call %s of %s to %s was sent during the pause %s", e.Call, e.Agent, e.Tool, id))
				}
			}
		default:
		}
	}
	return found
}
