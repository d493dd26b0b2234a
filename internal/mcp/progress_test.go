package mcp

import (
	"strings"
	"testing"
)

func TestAServersProgressIsChangedOnlyToStayAboveTheGateways(t *testing.T) {
	for _, c := range []struct {
		reports    int
		sent, want string
	}{
		{0, "0 0 5", "0 0 5"},
		{2, "1 2", "0.001 0.002 1 2"},
		{2, "0 0.0025 0.5 0.5", "0.001 0.002 0.003 0.004 0.5 0.5"},
	} {
		var got []string
		e := &Envelope{Request: Request{Meta: `{"progressToken":7}`}, Relay: func(m JSON) { got = append(got, string(m.Get("params", "progress"))) }}
		progress := e.TrackProgress()
		for range c.reports {
			progress.Report("waiting")
		}
		for value := range strings.FieldsSeq(c.sent) {
			e.Relay(newNotification(progressMethod, `{"progressToken":7.0,"progress":`+JSON(value)+`}`))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s after %d reports: got %v, want %s", c.sent, c.reports, got, c.want)
		}
	}
}
