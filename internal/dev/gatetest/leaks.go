package gatetest

import (
	"testing"

	"go.uber.org/goleak"
)

// RunCheckingLeaks is the body of a TestMain. It runs the tests and exits, with
// a failure if they passed but left a goroutine running.
//
// Ignore a goroutine here only if a library starts it and offers no way to stop it.
func RunCheckingLeaks(m *testing.M) {
	goleak.VerifyTestMain(m,
		// Vitess's SQL parser imports glog, whose init starts this endless loop.
		goleak.IgnoreAnyFunction("github.com/golang/glog.(*fileSink).flushDaemon"),
	)
}
