package guard_test

import (
	"testing"
	"time"

	"toolgate/internal/call"
	"toolgate/internal/guard"
)

func TestAWorkspaceLastsThirtyDaysFromItsLastUse(t *testing.T) {
	onControlledTime(t, bank, nil, func(t *testing.T, r *rig) {
		const day = 24 * time.Hour
		workspace := func(offered string) string {
			folder, err := r.Guard.Workspace(t.Context(), &guard.Incoming{Attribution: call.Attribution{Session: "s"}}, offered)
			r.must(err)
			return folder
		}
		// Time passes while it is stopped, or its periodic jobs would run all month.
		after := func(d time.Duration) {
			r.stop()
			time.Sleep(d)
			r.start()
			r.pass(time.Minute)
		}
		workspace("/first")
		for range 2 {
			after(29 * day)
			equal(t, "the workspace in use", workspace("/second"), "/first")
		}
		after(31 * day)
		equal(t, "the workspace once forgotten", workspace("/second"), "/second")
	})
}
